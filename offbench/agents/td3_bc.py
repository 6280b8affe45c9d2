"""Fujimoto and Gu, "A Minimalist Approach to Offline Reinforcement Learning" (2021).

As in the authors' code, the cloning term averages over action dimensions, and the actor follows the first
critic alone.
"""

from dataclasses import dataclass

from torch import Tensor

from offbench.agents.td3 import TD3, TD3Config
from offbench.nets.axes import mean_per_seed
from offbench.replay.rows import Batch
from offbench.settings import Flag, NonNegative


@dataclass(frozen=True)
class TD3BCConfig(TD3Config):
    normalize: Flag = True
    alpha: NonNegative = 2.5


class TD3BC(TD3[TD3BCConfig]):
    """TD3 with a behaviour-cloning term in the actor's loss."""

    defaults = TD3BCConfig()

    def actor_loss(self, batch: Batch, action: Tensor) -> tuple[Tensor, Tensor]:
        value = self.critics.first(batch.obs, action)
        scale = self.config.alpha / mean_per_seed(value.abs()).detach()
        return (action - batch.action).square().mean(-1) - scale * value, value
