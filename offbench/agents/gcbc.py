"""Goal-conditioned cloning, as in Park et al., "OGBench: Benchmarking Offline Goal-Conditioned RL" (2025).

The policy is a normal of deviation 1, so its log density is half a squared error, up to a constant.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.base import Metrics, Setup
from offbench.agents.networks import Activation, NetworkAgent, NetworkConfig
from offbench.nets.actors import UnitGaussianActor
from offbench.nets.initialization import xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.goals import GoalMix, WithGoals
from offbench.replay.rows import Batch
from offbench.replay.views import Transitions
from offbench.settings import Count, Positive, Widths
from offbench.tasks.task import Task


@dataclass(frozen=True)
class GCBCConfig(NetworkConfig):
    hidden: Widths = (512, 512, 512)
    batch_size: Count = 1024
    activation: Activation = "gelu"
    actor_lr: PerTrial[Positive] = 3e-4


class GCBC(NetworkAgent[GCBCConfig]):
    """Cloning, given a state that the episode reached later as the goal."""

    defaults = GCBCConfig()
    needs = ("goal",)
    actor_init = MLPConfig(xavier(), last_init=xavier(0.1))
    actor: UnitGaussianActor

    def __init__(self, config: GCBCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        actor = self.make_actor(UnitGaussianActor, setup.initial_noise(), setup.obs_dim + setup.frame_dim)
        self.actor = self.trainable(actor, config.actor_lr)

    def batch_view(self, transitions: Transitions, task: Task | None) -> WithGoals:
        return WithGoals(**vars(transitions), width=self.setup.frame_dim, actor_goals=GoalMix())

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        actor_loss = self.actor_loss(batch, self.actor.mean(torch.cat([batch.obs, batch.goal], -1)))
        self.actor.minimize(actor_loss)
        return {"actor_loss": actor_loss}

    def actor_loss(self, batch: Batch, action: Tensor) -> Tensor:
        """−log π(a | s, g)."""
        return (action - batch.action).square().sum(-1) / 2
