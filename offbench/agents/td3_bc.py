"""Fujimoto and Gu, "A Minimalist Approach to Offline Reinforcement Learning" (2021).

As in the authors' code, the cloning term averages over action dimensions, and the actor follows the first
critic alone.
"""

from dataclasses import dataclass

import torch

from offbench.agents.base import Agent, Metrics, Setup, TDConfig
from offbench.nets.actors import DeterministicActor
from offbench.nets.axes import MEMBER, mean_per_seed, td_error
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.replay.rows import Batch
from offbench.settings import Count, NonNegative, Positive


@dataclass(frozen=True)
class TD3BCConfig(TDConfig):
    actor_lr: Positive = 3e-4
    critic_lr: Positive = 3e-4
    alpha: NonNegative = 2.5
    target_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5
    actor_period: Count = 2


class TD3BC(Agent[TD3BCConfig]):
    """TD3 with a behaviour-cloning term in the actor's loss."""

    defaults = TD3BCConfig()

    def __init__(self, config: TD3BCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        sizes = (setup.initial_noise(), *setup.dims, config.hidden)
        self.actor = DeterministicActor(*sizes).with_target().with_adam(config.actor_lr)
        self.critics = Critics(*sizes).with_target().with_adam(config.critic_lr)
        self.period = config.actor_period

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        config = self.config
        with torch.no_grad():
            smoothing = config.target_noise * noise.normal_like(batch.action)
            smoothing = smoothing.clamp(-config.target_noise_clip, config.target_noise_clip)
            next_action = (self.actor.target(batch.next_obs) + smoothing).clamp(-1, 1)
            next_value = self.critics.target(batch.next_obs, next_action).amin(MEMBER)
            target = batch.reward + batch.discount * next_value
        critic_loss = td_error(self.critics(batch.obs, batch.action), target).square().sum(MEMBER)
        self.critics.minimize(critic_loss)
        if tick % config.actor_period:
            return {"critic_loss": critic_loss}

        action = self.actor(batch.obs)
        value = self.critics.first(batch.obs, action)
        scale = config.alpha / mean_per_seed(value.abs()).detach()
        actor_loss = (action - batch.action).square().mean(-1) - scale * value
        self.actor.minimize(actor_loss)
        self.critics.update_target(config.tau)
        self.actor.update_target(config.tau)
        return {"critic_loss": critic_loss, "actor_loss": actor_loss, "q": value}
