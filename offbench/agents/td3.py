"""Fujimoto, van Hoof and Meger, "Addressing Function Approximation Error in Actor-Critic Methods" (2018)."""

from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import DeterministicActor
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.nets.per_trial import aligned
from offbench.nets.values import Critics
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, NonNegative


@dataclass(frozen=True)
class TD3Config(ActorCriticConfig):
    normalize: Flag = False
    target_noise: PerTrial[NonNegative] = 0.2
    target_noise_clip: PerTrial[NonNegative] = 0.5
    actor_period: Count = 2

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not self.target_noise:
            yield "target_noise_clip", "a target_noise above 0"
        elif not self.target_noise_clip:
            yield "target_noise", "a target_noise_clip above 0"


Config = TypeVar("Config", bound=TD3Config)


class TD3(ActorCritic[Config]):
    """Twin critics, a smoothed target action and a delayed actor, learning online."""

    defaults = TD3Config()
    default_steps, default_online_steps, warmup_steps = 0, 1_000_000, 25_000
    online = OnlineConfig(exploration_std=0.1)

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        actor, critics = self.networks(setup.initial_noise())
        self.actor = self.trainable(actor.with_target(), config.actor_lr)
        self.critics = self.trainable(critics.with_target(), config.critic_lr)
        self.period = config.actor_period

    def networks(self, noise: Noise) -> tuple[DeterministicActor, Critics]:
        return self.make_actor(DeterministicActor, noise), self.make_critics(noise)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        config = self.config
        sigma, c = aligned(config.target_noise, batch.action), aligned(config.target_noise_clip, batch.action)
        with torch.no_grad():
            epsilon = (sigma * noise.normal_like(batch.action)).clamp(-c, c)
            next_action = (self.actor.target(batch.next_obs) + epsilon).clamp(-1, 1)
            target = batch.reward + batch.discount * self.next_value(batch, next_action, noise)
        metrics = self.update_critics(batch, self.critics(batch.obs, batch.action), target)
        if tick % config.actor_period:
            return metrics

        action = self.actor(batch.obs)
        q = self.policy_value(batch, action)
        actor_loss = self.actor_loss(batch, action, q)
        self.actor.minimize(actor_loss)
        self.critics.update_target(config.tau)
        self.actor.update_target(config.tau)
        return metrics | {"actor_loss": actor_loss, "q": q}

    def next_value(self, batch: Batch, next_action: Tensor, noise: Noise) -> Tensor:
        return self.critics.target(batch.next_obs, next_action).amin(MEMBER)

    def policy_value(self, batch: Batch, action: Tensor) -> Tensor:
        """The Q(s, π(s)) that the actor climbs."""
        return self.critics.first(batch.obs, action)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        return -q
