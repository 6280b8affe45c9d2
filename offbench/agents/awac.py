"""Nair et al., "AWAC: Accelerating Online Reinforcement Learning with Offline Datasets" (2020).

As in CORL, the weights are capped at 100. The authors' code normalizes them over the batch instead.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.base import Agent, Metrics, Setup, TDConfig
from offbench.nets.actors import GaussianActor
from offbench.nets.axes import MEMBER, td_error
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.replay.rows import Batch
from offbench.settings import Positive, Widths


@dataclass(frozen=True)
class AWACConfig(TDConfig):
    hidden: Widths = (256, 256, 256)
    actor_lr: Positive = 3e-4
    critic_lr: Positive = 3e-4
    temperature: Positive = 0.3333
    max_weight: Positive = 100.0


class LinearMeanActor(GaussianActor):
    def mean(self, obs: Tensor) -> Tensor:
        return self.outputs(obs)


class AWAC(Agent[AWACConfig]):
    """Cloning weighted by the advantage over the policy's own action."""

    defaults = AWACConfig()
    actor: GaussianActor

    def __init__(self, config: AWACConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        sizes = (setup.initial_noise(), *setup.dims, config.hidden)
        self.actor = LinearMeanActor(*sizes).with_adam(config.actor_lr)
        self.critics = Critics(*sizes).with_target().with_adam(config.critic_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        config = self.config
        with torch.no_grad():
            next_action = self.actor.sample(batch.next_obs, noise)
            target = batch.reward + batch.discount * self.critics.target(batch.next_obs, next_action).amin(
                MEMBER
            )
        error = td_error(self.critics(batch.obs, batch.action), target)
        critic_loss = batch.weight * error.square().sum(MEMBER)
        self.critics.minimize(critic_loss)

        with torch.no_grad():
            q = self.critics(batch.obs, batch.action).amin(MEMBER)
            advantage = q - self.critics(batch.obs, self.actor.sample(batch.obs, noise)).amin(MEMBER)
            weight = (advantage / config.temperature).exp().clamp(max=config.max_weight)
        actor_loss = -weight * self.actor.log_prob(batch.obs, batch.action)
        self.actor.minimize(actor_loss)
        self.critics.update_target(config.tau)
        return {
            "critic_loss": critic_loss,
            "td_error": error.abs().mean(MEMBER),
            "actor_loss": actor_loss,
            "q": q,
        }

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor.sample(obs, noise)
