"""Haarnoja et al., "Soft Actor-Critic Algorithms and Applications" (2018).

The temperature's loss multiplies by log α, as the authors' first code did, where the paper has α.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from offbench.agents.base import Agent, Metrics, Setup, TDConfig
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER, td_error
from offbench.nets.network import Network
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.replay.rows import Batch
from offbench.settings import Flag, Positive, Real


@dataclass(frozen=True)
class SACConfig(TDConfig):
    normalize: Flag = False
    actor_lr: Positive = 3e-4
    actor_lr_decay: Flag = False
    critic_lr: Positive = 3e-4
    temperature_lr: Positive = 3e-4
    max_temperature: Positive | None = None
    target_entropy: Real | None = None
    """By default, minus the number of action dimensions."""


class Temperature(Network):
    def __init__(self, seeds: int, limit: float | None) -> None:
        super().__init__()
        self.log = nn.Parameter(torch.zeros(seeds, 1))
        self.limit = limit

    def forward(self) -> Tensor:
        alpha = self.log.detach().exp()
        return alpha if self.limit is None else alpha.clamp(max=self.limit)


class SAC(Agent[SACConfig]):
    """Soft actor-critic with a tuned temperature."""

    defaults = SACConfig()
    actor: SquashedGaussianActor

    def __init__(self, config: SACConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        sizes = (setup.initial_noise(), *setup.dims, config.hidden)
        decay_steps = setup.steps if config.actor_lr_decay else None
        self.actor = SquashedGaussianActor(*sizes).with_adam(config.actor_lr, decay_steps)
        self.critics = Critics(*sizes).with_target().with_adam(config.critic_lr)
        self.temperature = Temperature(len(setup.seeds), config.max_temperature).with_adam(
            config.temperature_lr
        )
        self.target_entropy = -setup.action_dim if config.target_entropy is None else config.target_entropy

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        alpha = self.temperature()
        with torch.no_grad():
            next_action, next_log_prob = self.actor.sample(batch.next_obs, noise)
            next_value = self.critics.target(batch.next_obs, next_action).amin(MEMBER) - alpha * next_log_prob
            target = batch.reward + batch.discount * next_value
        critic_loss = td_error(self.critics(batch.obs, batch.action), target).square().sum(MEMBER)
        self.critics.minimize(critic_loss)

        action, log_prob = self.actor.sample(batch.obs, noise)
        value = self.critics(batch.obs, action).amin(MEMBER)
        actor_loss = alpha * log_prob - value
        self.actor.minimize(actor_loss)

        self.temperature.minimize(-self.temperature.log * (log_prob.detach() + self.target_entropy))
        self.critics.update_target(self.config.tau)
        return {
            "critic_loss": critic_loss,
            "actor_loss": actor_loss,
            "q": value,
            "entropy": -log_prob,
            "temperature": alpha,
        }

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor.sample(obs, noise)[0]
