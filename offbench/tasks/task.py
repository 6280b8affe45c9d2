"""The record of one environment."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from offbench.errors import InputError
from offbench.tasks.layout import Layout

LEGACY = "legacy/"
"""Before an id, this means the environment of that name in the old gym package."""


@dataclass(frozen=True)
class Bounds:
    """The limits of each dimension of an action. Those of a discrete one are its first and last choice."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def uniform(cls, low: float, high: float, dim: int) -> "Bounds":
        return cls((float(low),) * dim, (float(high),) * dim)

    @property
    def choices(self) -> int:
        """How many discrete actions there are."""
        return int(self.high[0] - self.low[0]) + 1

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low, np.float32), np.array(self.high, np.float32)


@dataclass(frozen=True)
class Delay:
    observation: int
    action: int
    augmented: bool
    layout: Layout | None
    """Of the undelayed observations."""

    @property
    def total(self) -> int:
        return self.observation + self.action


@dataclass(frozen=True)
class Task:
    """An environment as plain data, so that files can hold it and no simulator is needed to read them."""

    env_id: str
    observation_dim: int
    action_dim: int
    discrete: bool = False
    action_bounds: Bounds | None = None
    time_limit: int | None = None
    termination: str | None = None
    """A key of `termination.RULES`; None where the rule is unknown."""
    reference_returns: tuple[float, float] | None = None
    """The returns that score 0 and 100."""
    observation_layout: Layout | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    scored_by: Literal["return", "success"] = "return"
    caveat: str | None = None
    """Why its scores are only approximate."""
    no_score: str | None = None
    """Why it cannot be played at all."""
    delay: Delay | None = None
    d4rl_name: str | None = field(default=None, compare=False)

    def on_legacy_backend(self) -> "Task":
        if self.env_id.startswith(LEGACY):
            return self
        if self.d4rl_name is None:
            raise InputError(f"{self.env_id} is none of D4RL's own. Name an old gym environment with --env.")
        return replace(self, env_id=LEGACY + self.d4rl_name, env_kwargs={}, caveat=None, no_score=None)

    def delayed(self, observation: int, action: int, augmented: bool) -> "Task":
        delay = Delay(observation, action, augmented, self.observation_layout)
        if not delay.total:
            return self
        if self.discrete or self.time_limit is None or delay.total >= self.time_limit:
            raise InputError(
                f"{self.env_id} cannot be delayed by {delay.total} steps. A delay needs continuous actions, "
                "and must be shorter than the time limit."
            )
        task = replace(self, delay=delay, observation_layout=None)
        return replace(task, observation_dim=self.observation_dim + task.pending_width)

    @property
    def pending_width(self) -> int:
        """How many of an observation's last columns are actions that a delay still hides."""
        return self.delay.total * self.action_dim if self.delay and self.delay.augmented else 0

    @property
    def label(self) -> str:
        return f"{self.env_id}, limit {self.time_limit}, reference returns {self.reference_returns}"

    def score(self, episode_return: float, success_rate: float | None = None) -> float | None:
        if self.scored_by == "success":
            return None if success_rate is None else 100 * success_rate
        if self.reference_returns is None:
            return None
        low, high = self.reference_returns
        return 100 * (episode_return - low) / (high - low)


def legacy_name(name: str) -> str:
    return LEGACY + name.removeprefix(LEGACY)


def success_rate(successes: Iterable[bool | None]) -> float | None:
    """Over the episodes that reported either."""
    known = [success for success in successes if success is not None]
    return sum(known) / len(known) if known else None
