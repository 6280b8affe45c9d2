"""Tarasov et al., "Revisiting the Minimalist Approach to Offline Reinforcement Learning" (2023).

As in the authors' code, both penalties sum over action dimensions, and the actor's value is divided by its
mean size. Where the data has no next action, as at a time limit, the critic's penalty is left out; their
code takes the first action of the next episode.
"""

from dataclasses import dataclass, replace

from torch import Tensor

from offbench.agents.sac_n import ACTOR_STYLE, CRITIC_STYLE
from offbench.agents.td3 import TD3, TD3Config
from offbench.nets.actors import DeterministicActor
from offbench.nets.axes import MEMBER, mean_per_seed
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.replay.rows import Batch
from offbench.settings import NonNegative


@dataclass(frozen=True)
class ReBRACConfig(TD3Config):
    actor_bc: NonNegative = 0.01
    critic_bc: NonNegative = 0.01


class ReBRAC(TD3[ReBRACConfig]):
    """TD3 with cloning penalties in both the actor and the critics' target."""

    defaults = ReBRACConfig(hidden=(256, 256, 256), batch_size=1024, actor_lr=1e-3, critic_lr=1e-3)
    needs = ("next_action",)

    def networks(self, noise: Noise) -> tuple[DeterministicActor, Critics]:
        sizes = (noise, *self.setup.dims, self.config.hidden)
        return DeterministicActor(*sizes, ACTOR_STYLE), Critics(
            *sizes, 2, replace(CRITIC_STYLE, layer_norm=True)
        )

    def next_value(self, batch: Batch, next_action: Tensor, noise: Noise) -> Tensor:
        distance = batch.has_next_action * (next_action - batch.next_action).square().sum(-1)
        return super().next_value(batch, next_action, noise) - self.config.critic_bc * distance

    def actor_loss(self, batch: Batch, action: Tensor) -> tuple[Tensor, Tensor]:
        value = self.critics(batch.obs, action).amin(MEMBER)
        distance = (action - batch.action).square().sum(-1)
        return self.config.actor_bc * distance - value / mean_per_seed(value.abs()).detach(), value
