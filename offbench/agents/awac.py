"""Nair et al., "AWAC: Accelerating Online Reinforcement Learning with Offline Datasets" (2020).

As in CORL, the weights are capped at 100. The authors' code normalizes them over the batch instead.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Metrics, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import CategoricalActor, GaussianActor, LinearMeanActor
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Positive, Widths


@dataclass(frozen=True)
class AWACConfig(ActorCriticConfig):
    hidden: Widths = (256, 256, 256)
    temperature: PerTrial[Positive] = 0.3333
    max_weight: PerTrial[Positive] = 100.0


class AWAC(ActorCritic[AWACConfig]):
    """Cloning weighted by the advantage over the policy's own action."""

    defaults = AWACConfig()
    takes_discrete = True
    actor: GaussianActor | CategoricalActor

    def __init__(self, config: AWACConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise = setup.initial_noise()
        head: Any = CategoricalActor if setup.discrete else LinearMeanActor
        self.actor = self.trainable(self.make_actor(head, noise), config.actor_lr)
        self.critics = self.trainable(self.make_critics(noise).with_target(), config.critic_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            next_q = self.critics.target(batch.next_obs, self.own_action(batch.next_obs, noise))
            target = batch.reward + batch.discount * next_q.amin(MEMBER)
        metrics = self.update_critics(batch, self.critics(batch.obs, batch.action), target)

        with torch.no_grad():
            q = self.critics(batch.obs, batch.action).amin(MEMBER)
            advantage = q - self.critics(batch.obs, self.own_action(batch.obs, noise)).amin(MEMBER)
        actor_loss = self.actor_loss(batch, advantage)
        self.actor.minimize(actor_loss)
        self.critics.update_target(self.config.tau)
        return metrics | {"actor_loss": actor_loss, "q": q}

    def actor_loss(self, batch: Batch, advantage: Tensor) -> Tensor:
        """−exp(A(s, a) / λ) log π(a | s), where λ is the temperature."""
        weight = (advantage / self.config.temperature).exp().clamp(max=self.config.max_weight)
        return -weight * self.actor.log_prob(batch.obs, batch.action)

    def own_action(self, obs: Tensor, noise: Noise) -> Tensor:
        """A draw from the policy, or each choice's chance, which gives an exact expectation."""
        return self.actor(obs).exp() if self.setup.discrete else self.actor.sample(obs, noise)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor.sample(obs, noise)
