"""A few observation-action pairs, made so that a fresh network that clones them acts like a teacher."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.distillation.clusters import cluster_centres, nearest_centre
from offbench.distillation.lessons import SKILLED_EPISODES
from offbench.distillation.request import Request
from offbench.terminal import progress_bar

MOST_PAIRS = 2048
"""A step's cost grows with the cube of the pairs."""
BATCH_SIZE = 256
CLUSTERED_ROWS = 10_000
SHARES = {"skilled": 0.8, "early": 0.1, "any": 0.1}
"""Of the real states that the pairs are judged on."""
EARLY_DISCOUNT = 0.98

Steps = Annotated[int, Meta(ge=1, le=100_000, description="a whole number from 1 to 100,000")]


def make(request: Request, steps: Steps = 1000) -> Dataset:
    """The pairs begin at the middles of k-means regions, and move to lower a kernel student's error."""
    from offbench.distillation.kernel_student import Targets, move_pairs

    data, rng, taught = request.dataset, request.rng, request.teacher.actions()
    chances = state_chances(data)
    sample = rng.choice(len(data), CLUSTERED_ROWS, p=chances)
    observations = data.observations[sample]
    # A constant column must stay so, or a student that standardizes would blow its changes up.
    varies = observations.min(0) < observations.max(0)
    mean, spread = (each(0, dtype=np.float64)[varies] for each in (observations.mean, observations.std))

    def states(rows: np.ndarray) -> np.ndarray:
        return ((data.observations[rows][:, varies] - mean) / spread).astype(np.float32)

    labels = _Choices(taught) if data.discrete else _Actions(taught, *data.action_bounds.arrays())
    if not varies.any():  # There is nowhere to move to.
        return _as_pairs(observations[: request.size], taught[sample[: request.size]], data)
    points = states(sample)
    first = sample[nearest_centre(cluster_centres(points, request.size, rng), points)]
    batches = rng.choice(len(data), (steps, BATCH_SIZE), p=chances)
    with progress_bar() as bars:
        shown = bars.track(batches, description=f"{request.size:,} synthetic rows")
        targets = (Targets(states(rows), labels.of(rows)) for rows in shown)
        moved = move_pairs(Targets(states(first), labels.of(first)), targets, steps, data.discrete)
    observations = data.observations[first]
    observations[:, varies] = moved.states * spread + mean
    return _as_pairs(observations, labels.raw(moved.labels), data)


def state_chances(data: Dataset) -> np.ndarray:
    """For each row, a guess at how often a good policy is in its state.

    Every episode passes through the states near a start, which long episodes would otherwise drown.
    """
    skilled = np.ones(len(data))
    if data.has_rewards and data.has_whole_episodes:
        skilled *= np.isin(data.episode, SKILLED_EPISODES.rows(data).episode)
    early = skilled * EARLY_DISCOUNT ** (data.timestep - data.timestep.min())
    weights = {"skilled": skilled, "early": early, "any": np.ones(len(data))}
    return np.sum([share * weights[kind] / weights[kind].sum() for kind, share in SHARES.items()], 0)


def _as_pairs(observations: np.ndarray, actions: np.ndarray, parent: Dataset) -> Dataset:
    """No pair follows another, so each is an episode of its own."""
    arrays = {"observations": observations, "actions": actions, "timeouts": np.ones(len(actions), bool)}
    return assemble(arrays, parent.origin.name, ReadOptions(discrete=parent.discrete))


class _Actions:
    """The teacher's actions, scaled to [-1, 1]."""

    def __init__(self, taught: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.taught, self.centre, self.radius = taught, (high + low) / 2, (high - low) / 2

    def of(self, rows: np.ndarray) -> np.ndarray:
        return ((self.taught[rows] - self.centre) / np.where(self.radius > 0, self.radius, 1)).clip(-1, 1)

    def raw(self, labels: np.ndarray) -> np.ndarray:
        return self.centre + self.radius * labels


class _Choices:
    """The teacher's choices, one-hot."""

    def __init__(self, taught: np.ndarray) -> None:
        self.taught, self.choices = taught, np.unique(taught)

    def of(self, rows: np.ndarray) -> np.ndarray:
        return (self.taught[rows] == self.choices).astype(np.float32)

    def raw(self, labels: np.ndarray) -> np.ndarray:
        return self.choices[labels.argmax(1), None]
