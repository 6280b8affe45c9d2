"""Fujimoto and Gu, "A Minimalist Approach to Offline Reinforcement Learning" (2021).

As in the authors' code, the cloning term averages over action dimensions, and the actor follows the first
critic alone.
"""

from dataclasses import dataclass

from torch import Tensor

from offbench.agents.base import Idle, RunKind, Setup
from offbench.agents.td3 import TD3, TD3Config
from offbench.nets.axes import mean_per_seed
from offbench.nets.lengths import any_count
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, NonNegative, added


@dataclass(frozen=True)
class TD3BCConfig(TD3Config):
    normalize: Flag = True
    alpha: PerTrial[NonNegative] = 2.5
    actor_lr_decay: Flag = added(False)

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not run.offline_steps:
            yield "actor_lr_decay", "offline updates (--steps)"


class TD3BC(TD3[TD3BCConfig]):
    """TD3 with a behaviour-cloning term in the actor's loss."""

    defaults = TD3BCConfig()
    default_steps, default_online_steps, warmup_steps = 1_000_000, 0, 0

    def __init__(self, config: TD3BCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        if config.actor_lr_decay:
            self.actor.adam.decay_steps = any_count(setup.steps // config.actor_period)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        """(π(s) − a)² − λ Q(s, π(s)), where λ = α / mean |Q|."""
        lambda_ = self.config.alpha / mean_per_seed(q.abs()).detach()
        return (action - batch.action).square().mean(-1) - lambda_ * q
