"""The settings of the ensemble and of its rollouts, and how the published ones shrink for small jobs."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from offbench.dynamics.penalties import PENALTIES
from offbench.engine.engine import Engine
from offbench.errors import InputError
from offbench.per_trial import PerTrial, PerTrialUnlessZero
from offbench.plugins import Plugin, Registry
from offbench.schedule import Schedule
from offbench.settings import Count, Flag, NonNegative, Positive, Real, ScheduledCount, Share, Widths, added
from offbench.tasks.termination import RULES

MODELS = Registry("dynamics model", ["gaussian"], "package.module:Class")
PENALTY_KINDS = Registry("penalty_kind", PENALTIES, "package.module:function")
TERMINATIONS = Registry("termination rule", RULES, "package.module:function")

PUBLISHED_ROLLOUTS, PUBLISHED_ONLINE_ROLLOUTS = 50_000, 100_000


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
    model: Annotated[str | Plugin, MODELS] = added("gaussian")
    standardize: Flag = added(False)
    """Fit the outcomes, and measure penalties, in the data's own deviations."""
    learn_termination: Flag = added(False)
    lr_decay: Flag = added(False)
    """The learning rate follows a cosine to 0 at the fit's cap, and the fit does not stop before that."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", MODELS.resolve(self.model))
        if self.elites > self.members:
            raise InputError(
                f"{self.elites} elites cannot come from {self.members} members. Set fewer elites."
            )

    @property
    def is_static(self) -> bool:
        """Whether a step that calls the model can be compiled or captured."""
        return not isinstance(self.model, Plugin)

    def usable(self, engine: Engine) -> Engine:
        """`engine`, less the ways that the model cannot run in."""
        return engine if self.is_static else engine.eager()


@dataclass(frozen=True)
class RolloutConfig:
    """How a phase makes model rows and mixes them with real ones."""

    real_ratio: Share = 0.05
    horizon: ScheduledCount = 5
    penalty: PerTrial[NonNegative] = 0.0
    penalty_kind: Annotated[str | Plugin, PENALTY_KINDS] = "aleatoric"
    action_noise: PerTrialUnlessZero[NonNegative] = 0.0
    halt: Flag = False
    halt_threshold: PerTrial[Positive] = 1.0
    """In units of the members' largest discrepancy on the data."""
    halt_reward: PerTrial[Real | None] = None
    halt_ends: Flag = added(True)
    """If not, a halt pays `halt_reward` and stays in its state, where the policy tries again."""
    rollouts: Count | None = None
    rollout_every: Count = 1000
    rounds_kept: Count = 5
    termination: Annotated[str | Plugin | None, TERMINATIONS] = added(None)
    """None for the task's own rule."""
    dynamics: DynamicsConfig = field(default_factory=DynamicsConfig)

    def __post_init__(self) -> None:
        """An agent's class may hold a bare function in its defaults."""
        object.__setattr__(self, "penalty_kind", PENALTY_KINDS.resolve(self.penalty_kind))
        object.__setattr__(self, "termination", self.termination and TERMINATIONS.resolve(self.termination))
        if self.termination and self.dynamics.learn_termination:
            raise InputError("Rollouts end by one rule. Leave out termination or dynamics.learn_termination.")

    @property
    def longest_horizon(self) -> int:
        return int(Schedule.parse(self.horizon).limits[1])

    @property
    def capacity(self) -> int:
        """The model rows that one seed keeps."""
        return (self.rollouts or PUBLISHED_ROLLOUTS) * self.longest_horizon * self.rounds_kept

    def idle_settings(self) -> dict[str, str]:
        """The settings that have no effect as the others stand, each with what it lacks."""
        idle = {}
        if not self.penalty:
            idle["penalty_kind"] = "a penalty above 0"
        if not self.halt:
            idle |= dict.fromkeys(("halt_threshold", "halt_reward", "halt_ends"), "halt=true")
        if self.dynamics.model != "gaussian":
            idle["dynamics.hidden"] = "dynamics.model=gaussian"
        if self.dynamics.lr_decay:
            idle["dynamics.patience"] = "dynamics.lr_decay=false"
        if self.real_ratio == 1:
            idle |= dict.fromkeys(("penalty", "penalty_kind", "halt_reward"), "a real_ratio below 1")
        return idle

    def sized_for(self, rows: int, steps: int) -> "RolloutConfig":
        """Fill in what was left automatic. A million steps on a D4RL dataset get the published amounts."""
        return self._at_most(min(PUBLISHED_ROLLOUTS, rows, steps), steps // 2)

    def sized_for_online(self, steps: int) -> "RolloutConfig":
        """Likewise, where the model is refitted before each round."""
        return self._at_most(min(PUBLISHED_ONLINE_ROLLOUTS, steps), steps // 20)

    def _at_most(self, rollouts: int, updates: int) -> "RolloutConfig":
        dynamics = replace(self.dynamics, max_updates=self.dynamics.max_updates or max(1, updates))
        return replace(self, rollouts=self.rollouts or rollouts, dynamics=dynamics)
