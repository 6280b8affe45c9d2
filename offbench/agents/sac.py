"""Haarnoja et al., "Soft Actor-Critic Algorithms and Applications" (2018).

The temperature's loss multiplies by log α, as the authors' first code did, where the paper has α.
"""

from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from offbench.agents.base import Agent, Metrics, Setup, TDConfig
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER, td_error
from offbench.nets.network import Multiplier
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.replay.rows import Batch
from offbench.settings import Flag, NonNegative, Positive, Real


@dataclass(frozen=True)
class SACConfig(TDConfig):
    normalize: Flag = False
    actor_lr: Positive = 3e-4
    actor_lr_decay: Flag = False
    critic_lr: Positive = 3e-4
    temperature: NonNegative | None = None
    """A fixed one. By default it is tuned."""
    temperature_lr: Positive = 3e-4
    max_temperature: Positive | None = None
    target_entropy: Real | None = None
    """By default, minus the number of action dimensions."""


Config = TypeVar("Config", bound=SACConfig)


class SAC(Agent[Config]):
    """Soft actor-critic with a tuned temperature."""

    defaults = SACConfig()
    actor: SquashedGaussianActor

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        actor, critics = self.networks(setup.initial_noise())
        self.actor = actor.with_adam(config.actor_lr, setup.steps if config.actor_lr_decay else None)
        self.critics = critics.with_target().with_adam(config.critic_lr)
        self.temperature = Multiplier(len(setup.seeds), limit=config.max_temperature)
        self.temperature.with_adam(config.temperature_lr)
        self.target_entropy = -setup.action_dim if config.target_entropy is None else config.target_entropy

    def networks(self, noise: Noise) -> tuple[SquashedGaussianActor, Critics]:
        sizes = (noise, *self.setup.dims, self.config.hidden)
        return SquashedGaussianActor(*sizes), Critics(*sizes)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = self.td_target(batch, noise)
        values, penalty, metrics = self.values_and_penalty(batch, noise)
        error = td_error(values, target)
        critic_loss = batch.weight * error.square().sum(MEMBER) + penalty
        self.critics.minimize(critic_loss)

        alpha = self.alpha()
        action, log_prob = self.actor.sample(batch.obs, noise)
        value = self.critics(self.states(batch)[0], action).amin(MEMBER)
        actor_loss = alpha * log_prob - value
        self.actor.minimize(actor_loss)

        if self.config.temperature is None:
            self.temperature.minimize(-self.temperature.log * (log_prob.detach() + self.target_entropy))
        self.critics.update_target(self.config.tau)
        return metrics | {
            "critic_loss": critic_loss,
            "td_error": error.abs().mean(MEMBER),
            "actor_loss": actor_loss,
            "q": value,
            "entropy": -log_prob,
            "temperature": alpha,
        }

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        next_action, log_prob = self.actor.sample(batch.next_obs, noise)
        next_value = self.critics.target(self.states(batch)[1], next_action).amin(MEMBER)
        return batch.reward + batch.discount * (next_value - self.alpha() * log_prob)

    def values_and_penalty(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor | float, Metrics]:
        """The batch's values, what a variant adds to the critics' loss, and what it logs of that."""
        return self.critics(self.states(batch)[0], batch.action), 0.0, {}

    def states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """What the critics see before and after the action."""
        return batch.obs, batch.next_obs

    def alpha(self) -> Tensor:
        fixed = self.config.temperature
        return self.temperature() if fixed is None else torch.full_like(self.temperature.log, fixed)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor.sample(obs, noise)[0]


class OnlineSAC(SAC[SACConfig]):
    """Soft actor-critic with a tuned temperature, learning online."""

    default_steps, default_online_steps, warmup_steps = 0, 1_000_000, 5000
