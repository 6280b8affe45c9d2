"""The settings of the ensemble and of its rollouts, and how the published ones shrink for small jobs."""

from dataclasses import dataclass, field, replace
from typing import Literal

from offbench.errors import InputError
from offbench.settings import Count, NonNegative, Positive, Share, Widths

PenaltyKind = Literal["aleatoric", "pairwise-diff", "ensemble-std"]

PUBLISHED_ROLLOUTS = 50_000


@dataclass(frozen=True)
class DynamicsConfig:
    members: Count = 7
    elites: Count = 5
    hidden: Widths = (200, 200, 200, 200)
    lr: Positive = 1e-3
    batch_size: Count = 256
    patience: Count = 5
    max_epochs: Count = 500
    max_updates: Count | None = None

    def __post_init__(self) -> None:
        if self.elites > self.members:
            raise InputError(
                f"{self.elites} elites cannot come from {self.members} members. Set fewer elites."
            )


@dataclass(frozen=True)
class Imagination:
    """How a phase makes imagined rows and mixes them with real ones."""

    real_ratio: Share = 0.05
    horizon: Count = 5
    penalty: NonNegative = 0.0
    penalty_kind: PenaltyKind = "aleatoric"
    action_noise: NonNegative = 0.0
    rollouts: Count | None = None
    rollout_every: Count = 1000
    rounds_kept: Count = 5
    dynamics: DynamicsConfig = field(default_factory=DynamicsConfig)

    @property
    def capacity(self) -> int:
        """The imagined rows that one seed keeps."""
        return (self.rollouts or PUBLISHED_ROLLOUTS) * self.horizon * self.rounds_kept

    def sized_for(self, rows: int, steps: int) -> "Imagination":
        """Fill in what was left automatic. A million steps on a D4RL dataset get the published amounts."""
        return replace(
            self,
            rollouts=self.rollouts or min(PUBLISHED_ROLLOUTS, rows, steps),
            dynamics=replace(self.dynamics, max_updates=self.dynamics.max_updates or max(1, steps // 2)),
        )
