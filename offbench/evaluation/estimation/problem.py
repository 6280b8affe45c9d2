"""What all candidates are compared on: the rows to learn from, held-out episodes, starts and a horizon."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.seeding import keyed_generator

DEFAULT_DISCOUNT, HELD_OUT_SHARE = 0.99, 0.1
NEGLIGIBLE = 1e-3
"""Steps that are discounted below this are not counted."""
MOST_STEPS = 10_000


@dataclass(frozen=True)
class Problem:
    fitted: Dataset
    held_out: Dataset
    starts: np.ndarray
    """The first observation of each episode, shuffled."""
    discount: float
    horizon: int
    seed: int
    knows_bounds: bool
    """Whether the action bounds are real limits, and not just the range of the logged actions."""

    @classmethod
    def of(cls, dataset: Dataset, discount: float, horizon: int | None, seed: int) -> "Problem":
        rng, name = keyed_generator(seed, "estimation"), dataset.origin.label
        dataset.require_rewards("An estimate")
        episodes, starts = np.unique(dataset.episode), dataset.observations[dataset.timestep == 0]
        if len(episodes) < 2 or not len(starts):
            raise InputError(
                f"An estimate needs the starts of episodes, and at least two episodes so that one can be "
                f"held out. {name} has {len(starts)} and {len(episodes)}. Give the whole dataset, or cut one "
                "long log into episodes with --time-limit."
            )
        chosen = rng.choice(episodes, math.ceil(HELD_OUT_SHARE * len(episodes)), replace=False)
        is_held, bounded = np.isin(dataset.episode, chosen), dataset.with_bounds(dataset.action_bounds)
        fitted, held_out = (bounded.select(np.flatnonzero(rows)) for rows in (~is_held, is_held))
        knows_bounds = bool((dataset.task and dataset.task.action_bounds) or dataset.declared_bounds)
        steps = _steps(dataset, discount, horizon)
        return cls(fitted, held_out, rng.permutation(starts), discount, steps, seed, knows_bounds)

    def applied(self, action: Tensor) -> Tensor:
        """What the system would make of a raw action."""
        if not self.knows_bounds:
            return action
        return action.clamp(*(torch.from_numpy(each) for each in self.fitted.action_bounds.arrays()))


class Returns(NamedTuple):
    """What a method makes of one candidate."""

    by_member: np.ndarray
    """The mean discounted return by each member of the method's ensemble."""
    sampling_variance: float
    """Of each of those means, where they come from random rollouts."""
    off_data: float
    """The share of the steps behind the estimate that the data does not cover."""

    def interval(self) -> tuple[float, float, float]:
        """The estimate and its 95% limits."""
        mean, members = float(self.by_member.mean()), len(self.by_member)
        # The members share their data, so their spread does not shrink with their number as sampling does.
        spread = max(0, self.by_member.var(ddof=1) - self.sampling_variance)
        radius = math.hypot(
            stdtrit(members - 1, 0.975) * math.sqrt(spread),
            1.96 * math.sqrt(self.sampling_variance / members),
        )
        return mean, mean - radius, mean + radius


def logged_return(dataset: Dataset, discount: float, horizon: int) -> float:
    """The data's own, with episodes that were cut short counted as in a Kaplan-Meier estimate.

    Each step has the mean reward and the share of terminals of the episodes that reached it. A step that none
    reached has those of the later half of the rows.
    """
    terminals = np.cumsum(dataset.terminated) - dataset.terminated
    first_rows = np.cumsum(dataset.episode_lengths) - dataset.episode_lengths
    counted = terminals == np.repeat(terminals[first_rows], dataset.episode_lengths)  # Antmaze goes on.
    step = dataset.timestep[counted]
    reached, is_late = np.bincount(step, minlength=horizon)[:horizon], step >= np.median(step)

    def by_step(values: np.ndarray) -> np.ndarray:
        means = np.bincount(step, values, horizon)[:horizon] / np.maximum(reached, 1)
        return np.where(reached > 0, means, values[is_late].mean(dtype=np.float64))

    going_on = np.cumprod(np.r_[1, 1 - by_step(dataset.terminated[counted])[:-1]])
    return float(np.sum(discount ** np.arange(horizon) * going_on * by_step(dataset.rewards[counted])))


def _steps(dataset: Dataset, discount: float, horizon: int | None) -> int:
    """A log with no environment was cut off wherever it has a timeout, and its task goes on from there."""
    limit = horizon or (dataset.task and dataset.task.time_limit)
    if discount == 1:
        steps = limit or int(dataset.timestep.max()) + 1
    else:
        counted = math.ceil(math.log(NEGLIGIBLE, discount)) if discount else 1
        steps = min(limit or counted, counted)
    if steps > MOST_STEPS:
        raise InputError(
            f"That would look {steps:,} steps ahead, and the limit is {MOST_STEPS:,}. Give a lower "
            "--discount or a --horizon."
        )
    return steps
