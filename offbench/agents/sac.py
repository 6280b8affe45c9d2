"""Haarnoja et al., "Soft Actor-Critic Algorithms and Applications" (2018).

The temperature's loss multiplies by log α, as the authors' first code did, where the paper has α.
"""

from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER
from offbench.nets.network import Multiplier
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, NonNegative, Positive, Real


@dataclass(frozen=True)
class SACConfig(ActorCriticConfig):
    normalize: Flag = False
    actor_lr_decay: Flag = False
    temperature: PerTrial[NonNegative | None] = None
    """A fixed one. By default it is tuned."""
    temperature_lr: PerTrial[Positive] = 3e-4
    max_temperature: PerTrial[Positive | None] = None
    target_entropy: PerTrial[Real | None] = None
    """By default, minus the number of action dimensions."""

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not run.offline_steps:
            yield "actor_lr_decay", "offline updates (--steps)"
        if self.temperature is not None:
            yield from (
                (key, "temperature=auto") for key in ("temperature_lr", "max_temperature", "target_entropy")
            )


Config = TypeVar("Config", bound=SACConfig)


class SAC(ActorCritic[Config]):
    """Soft actor-critic with a tuned temperature, learning online."""

    defaults = SACConfig()
    default_steps, default_online_steps, warmup_steps = 0, 1_000_000, 5000
    actor: SquashedGaussianActor

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        actor, critics = self.networks(setup.initial_noise())
        self.actor = self.trainable(actor, config.actor_lr, decay_steps=config.actor_lr_decay * setup.steps)
        self.critics = self.trainable(critics.with_target(), config.critic_lr)
        self.temperature = Multiplier(len(setup.seeds), limit=config.max_temperature)
        self.temperature.with_adam(config.temperature_lr)
        self.target_entropy = -setup.action_dim if config.target_entropy is None else config.target_entropy

    def networks(self, noise: Noise) -> tuple[SquashedGaussianActor, Critics]:
        return self.make_actor(SquashedGaussianActor, noise), self.make_critics(noise)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = self.td_target(batch, noise)
        q, penalty, metrics = self.values_and_penalty(batch, noise)
        metrics = metrics | self.update_critics(batch, q, target, penalty)
        metrics = metrics | self.update_actor(batch, noise)
        self.critics.update_target(self.config.tau)
        return metrics

    def update_actor(self, batch: Batch, noise: Noise) -> Metrics:
        """And then the temperature."""
        action, log_prob = self.actor.sample(batch.obs, noise)
        q = self.policy_value(batch, action)
        actor_loss = self.actor_loss(batch, action, q, log_prob)
        self.actor.minimize(actor_loss)
        metrics = {"actor_loss": actor_loss, "q": q, "entropy": -log_prob, "temperature": self.alpha()}
        if self.config.temperature is None:
            metrics["temperature_loss"] = self.temperature_loss(log_prob.detach())
            self.temperature.minimize(metrics["temperature_loss"])
        return metrics

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        """y = r + γ (min Q(s', a') − α log π(a' | s')), by the target critics."""
        next_action, log_prob = self.actor.sample(batch.next_obs, noise)
        next_q = self.critics.target(self.states(batch)[1], next_action).amin(MEMBER)
        return batch.reward + batch.discount * (next_q - self.alpha() * log_prob)

    def policy_value(self, batch: Batch, action: Tensor) -> Tensor:
        return self.critics(self.states(batch)[0], action).amin(MEMBER)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor, log_prob: Tensor) -> Tensor:
        return self.alpha() * log_prob - q

    def temperature_loss(self, log_prob: Tensor) -> Tensor:
        return -self.temperature.log * (log_prob + self.target_entropy)

    def values_and_penalty(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor | None, Metrics]:
        """The batch's values, what a variant adds to the critics' loss, and what it logs of that."""
        return self.critics(self.states(batch)[0], batch.action), None, {}

    def states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """What the critics see before and after the action."""
        return batch.obs, batch.next_obs

    def alpha(self) -> Tensor:
        fixed = self.config.temperature
        return self.temperature() if fixed is None else fixed * torch.ones_like(self.temperature.log)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor.sample(obs, noise)[0]
