"""The immutable table of transitions that everything else reads."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from offbench.data.episodes import episode_lengths, episode_sums, timesteps
from offbench.data.logs.conversion import to_transitions
from offbench.data.logs.mappings import read_mapping
from offbench.data.logs.named_arrays import NamedArrays
from offbench.data.options import Columns, ReadOptions, checked_options
from offbench.data.outcomes import Outcomes
from offbench.errors import InputError
from offbench.origin import Origin
from offbench.tasks.layout import Layout
from offbench.tasks.task import Bounds, Task

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Transitions in raw units and source order, as read-only arrays. `load_dataset` makes one.

    Where `has_next_observation` or `has_next_action` is False, the row's own value stands in as a
    placeholder, which nothing learns from. `terminated` stops bootstrapping; a change of `episode` ends an
    episode. In a subset, `episode`, `timestep` and `source_row` are the row's place in the full dataset.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    has_next_observation: np.ndarray
    next_actions: np.ndarray
    has_next_action: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    episode: np.ndarray
    timestep: np.ndarray
    source_row: np.ndarray
    origin: Origin
    task: Task | None = None
    discrete: bool = False
    has_rewards: bool = True
    """False for bare observation-action pairs, whose `rewards` are placeholders."""
    comparable_returns: bool = True
    """False where the returns are known not to be those that the environment would pay."""
    observation_layout: Layout | None = None
    column_names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What a log called each column of its `observations` and its `actions`."""
    declared_bounds: Bounds | None = None
    notes: tuple[str, ...] = ()
    parent_outcomes: Outcomes | None = None

    @staticmethod
    def from_arrays(
        observations: ArrayLike | Mapping[str, Any],
        actions: ArrayLike,
        rewards: ArrayLike | None = None,
        *,
        next_observations: ArrayLike | Mapping[str, Any] | None = None,
        terminals: ArrayLike | None = None,
        timeouts: ArrayLike | None = None,
        time_limit: int | None = None,
        discrete: bool | None = None,
        name: str = "arrays",
    ) -> "Dataset":
        """Copy arrays that have one entry a row, with episodes end to end, as D4RL stores them."""
        arrays = {"observations": observations, "actions": actions, "rewards": rewards}
        arrays |= {"next_observations": next_observations, "terminals": terminals, "timeouts": timeouts}
        options = checked_options(time_limit, discrete)
        return from_named_arrays(read_mapping(arrays, {}, name), name, options).log_warnings()

    @staticmethod
    def from_dataframe(
        frame: "pd.DataFrame",
        columns: Columns | None = None,
        *,
        time_limit: int | None = None,
        discrete: bool | None = None,
        name: str = "dataframe",
    ) -> "Dataset":
        """Read a table as a CSV log is read. `columns` maps fields to the names that it has for them."""
        # It imports pandas, which most datasets do not need.
        from offbench.data.logs.frames import read_frame

        options = checked_options(time_limit, discrete, columns)
        return from_named_arrays(read_frame(frame, options.columns, name), name, options).log_warnings()

    def __post_init__(self) -> None:
        for column in self._columns().values():
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<Dataset {self.origin.label}: {len(self):,} rows in {len(self.episode_returns):,} episodes>"

    @property
    def observation_dim(self) -> int:
        return int(self.observations.shape[1])

    @property
    def action_dim(self) -> int:
        return int(self.actions.shape[1])

    @cached_property
    def action_bounds(self) -> Bounds:
        """The task's bounds, else those that the file declares, else the range of the actions."""
        known = (self.task.action_bounds if self.task else None) or self.declared_bounds
        return known or Bounds(tuple(self.actions.min(0).tolist()), tuple(self.actions.max(0).tolist()))

    @property
    def episode_returns(self) -> np.ndarray:
        return episode_sums(self.rewards, self.episode)

    @property
    def episode_lengths(self) -> np.ndarray:
        return episode_lengths(self.episode)

    @cached_property
    def has_whole_episodes(self) -> bool:
        """Whether every episode is here from its first step, with no gap, to a step that ends it."""
        last = np.cumsum(self.episode_lengths) - 1
        closed = self.terminated[last] | self.truncated[last]
        return bool(closed.all()) and np.array_equal(self.timestep, timesteps(self.episode))

    @property
    def is_stub(self) -> np.ndarray:
        """For each episode, whether it was cut off at under half the usual length of a timed-out one."""
        lengths = self.episode_lengths
        timed_out = (self.truncated & ~self.terminated)[np.cumsum(lengths) - 1]
        return timed_out & (lengths < (np.median(lengths[timed_out]) if timed_out.any() else 0) / 2)

    @property
    def mean_return(self) -> float | None:
        """Of its episodes, where that can be set beside an agent's."""
        comparable = len(self) and self.has_rewards and self.comparable_returns and self.has_whole_episodes
        return float(self.episode_returns.mean()) if comparable else None

    @property
    def mean_score(self) -> float | None:
        mean_return = self.mean_return
        return self.task.score(mean_return) if self.task and mean_return is not None else None

    @property
    def has_target(self) -> np.ndarray:
        """The rows that a value function can learn from: they end the task or have a next observation."""
        return self.has_next_observation | self.terminated

    @cached_property
    def outcomes(self) -> Outcomes:
        if self.parent_outcomes:
            return self.parent_outcomes
        ends = np.r_[self.episode[1:] != self.episode[:-1], True]
        return Outcomes(self.rewards, self.terminated, ends, np.arange(len(self)))

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the rows. It ignores the file's name and format, the origin and the task."""
        digest = hashlib.sha256()
        for name, column in self._columns().items():
            digest.update(f"{name}{column.shape}".encode())
            digest.update(np.ascontiguousarray(column, column.dtype.newbyteorder("<")).data)
        return digest.hexdigest()

    @property
    def warnings(self) -> list[str]:
        """What a user should know on every load. The audit goes further, and takes longer."""
        warnings, task = list(self.notes), self.task
        if not self.has_rewards:
            warnings.append(
                "There are no rewards, so only bc and goal-conditioned agents can learn from this."
            )
        elif stranded := int((~self.has_target).sum()):
            warnings.append(
                f"Rows that end a timed-out episode and have no next observation: {stranded:,}. They count "
                "toward returns, and are left out of value and model training."
            )
        if not self.has_whole_episodes:
            warnings.append(
                "These rows were taken out of their episodes, so returns add up the kept rows only."
            )
        longest = int(self.timestep.max()) + 1
        if task and task.time_limit and self.comparable_returns and longest > task.time_limit + 1:
            warnings.append(
                f"An episode has {longest:,} rows, more than the time limit of {task.time_limit:,}. If "
                "timeouts are missing, returns are merged and resets pass for steps."
            )
        low, high = self.action_bounds.arrays()
        if outside := int(((self.actions < low) | (self.actions > high)).any(1).sum()):
            warnings.append(f"{outside:,} rows have actions outside the bounds. Training clips them.")
        return warnings

    def log_warnings(self, after: "Dataset | None" = None) -> "Dataset":
        """Less those already given for the dataset that this one was made from."""
        given = after.warnings if after else []
        for warning in self.warnings:
            if warning not in given:
                log.warning(warning)
        return self

    def select(self, rows: np.ndarray) -> "Dataset":
        """The rows with these ascending indices. Each keeps its own successor and its place."""
        columns: dict[str, Any] = {name: column[rows] for name, column in self._columns().items()}
        return replace(
            self, **columns, parent_outcomes=self.parent_outcomes and self.parent_outcomes.select(rows)
        )

    def with_task(self, task: Task) -> "Dataset":
        ours = _shape_in_words(self.observation_dim, self.action_dim, self.discrete)
        theirs = _shape_in_words(task.observation_dim, task.action_dim, task.discrete)
        if ours != theirs:
            raise InputError(
                f"{self.origin.name} has {ours}, but {task.env_id} has {theirs}. "
                "Name the environment that the data came from."
            )
        if self.observation_layout and task.observation_layout not in (None, self.observation_layout):
            raise InputError(
                f"{self.origin.name} has the observation keys {self.observation_layout}, but {task.env_id} "
                f"has {task.observation_layout}. Name the environment that the data came from."
            )
        fitted = replace(
            self, task=task, observation_layout=self.observation_layout or task.observation_layout
        )
        if self.task in (None, task):
            return fitted
        return fitted.with_notes(
            f"The data's own task ({self.task.label}) is replaced by another ({task.label}). Leave out --env "
            "to keep its own."
        )

    def with_notes(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def with_closed_episodes(self) -> "Dataset":
        """Mark as truncated each episode whose last rows were cut off."""
        truncated, last = self.truncated.copy(), np.cumsum(self.episode_lengths) - 1
        truncated[last] |= ~self.terminated[last]
        return replace(self, truncated=truncated)

    def with_bounds(self, bounds: Bounds) -> "Dataset":
        task = self.task and replace(self.task, action_bounds=bounds)
        return replace(self, task=task, declared_bounds=bounds)

    def to_d4rl(self) -> dict[str, np.ndarray]:
        """Copies of the five arrays that single-file scripts expect, less the rows that have no target."""
        self.require_rewards("to_d4rl")
        keep = self.has_target
        return {
            "observations": self.observations[keep],
            "actions": self.actions[keep],
            "next_observations": self.next_observations[keep],
            "rewards": self.rewards[keep],
            "terminals": self.terminated[keep],
        }

    def require_rewards(self, user: str) -> None:
        if not self.has_rewards and self.origin.is_synthetic:
            raise InputError(
                f"{user} needs transitions with rewards, and {self.origin.label} has only synthetic pairs of "
                "an observation and an action. Train bc on them, or keep real rows with another method."
            )
        if not self.has_rewards:
            raise InputError(
                f"{user} needs rewards, and {self.origin.name} has only observations and actions. Use bc, or "
                "name a log's reward column with --column rewards=NAME."
            )

    def require_continuous(self, user: str) -> None:
        if self.discrete:
            other = ("iql, cql, awac or bc" if len(self) else "reinforce") + ", or give --continuous" * (
                self.task is None
            )
            raise InputError(
                f"{user} needs continuous actions, and {self.origin.name} has discrete ones. Use {other}."
            )

    def _columns(self) -> dict[str, np.ndarray]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.type is np.ndarray}


def from_named_arrays(data: NamedArrays, name: str, options: ReadOptions) -> Dataset:
    return Dataset(**to_transitions(data, options), origin=Origin(name))


def _shape_in_words(observation_dim: int, action_dim: int, discrete: bool) -> str:
    actions = "discrete actions" if discrete else f"actions of width {action_dim}"
    return f"observations of width {observation_dim} and {actions}"
