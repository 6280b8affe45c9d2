"""Tarasov et al., "Revisiting the Minimalist Approach to Offline Reinforcement Learning" (2023).

As in the authors' code, both penalties sum over action dimensions, and the actor's value is divided by its
mean size. Where the data has no next action, as at a time limit, the critic's penalty is left out; their
code takes the first action of the next episode.
"""

from dataclasses import dataclass

from torch import Tensor

from offbench.agents.sac_n import SACN
from offbench.agents.td3 import TD3, TD3Config
from offbench.nets.axes import MEMBER, mean_per_seed
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, NonNegative, Positive, Widths, added


@dataclass(frozen=True)
class ReBRACConfig(TD3Config):
    hidden: Widths = (256, 256, 256)
    batch_size: Count = 1024
    layer_norm: Flag = added(True)
    actor_lr: PerTrial[Positive] = 1e-3
    critic_lr: PerTrial[Positive] = 1e-3
    actor_bc: PerTrial[NonNegative] = 0.01
    critic_bc: PerTrial[NonNegative] = 0.01


class ReBRAC(TD3[ReBRACConfig]):
    """TD3 with cloning penalties in both the actor and the critics' target."""

    defaults = ReBRACConfig()
    default_steps, default_online_steps, warmup_steps = 1_000_000, 0, 0
    needs = ("next_action",)
    actor_init, critic_init = SACN.actor_init, SACN.critic_init

    def next_value(self, batch: Batch, next_action: Tensor, noise: Noise) -> Tensor:
        """min Q(s', a') − β₂ (a' − â')², where â' is the data's next action."""
        distance = batch.has_next_action * (next_action - batch.next_action).square().sum(-1)
        return super().next_value(batch, next_action, noise) - self.config.critic_bc * distance

    def policy_value(self, batch: Batch, action: Tensor) -> Tensor:
        return self.critics(batch.obs, action).amin(MEMBER)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        """β₁ (π(s) − a)² − Q(s, π(s)) / mean |Q|."""
        distance = (action - batch.action).square().sum(-1)
        return self.config.actor_bc * distance - q / mean_per_seed(q.abs()).detach()
