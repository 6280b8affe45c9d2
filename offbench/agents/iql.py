"""Kostrikov, Nair and Levine, "Offline Reinforcement Learning with Implicit Q-Learning" (2021).

As in CORL, the advantage and V(s') are computed once, before any step; the authors' code recomputes them
after V's step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import CategoricalActor, DeterministicActor, GaussianActor, LinearMeanActor
from offbench.nets.axes import MEMBER, td_error
from offbench.nets.noise import Noise
from offbench.nets.values import StateValue, expectile_loss
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, NonNegative, Positive, Share, added


@dataclass(frozen=True)
class IQLConfig(ActorCriticConfig):
    value_lr: PerTrial[Positive] = 3e-4
    expectile: PerTrial[Share] = 0.7
    beta: PerTrial[NonNegative] = 3.0
    max_weight: PerTrial[Positive] = 100.0
    actor_lr_decay: Flag = True
    deterministic: Flag = False
    """Clone by squared distance, and not by log density."""
    tanh_mean: Flag = added(True)
    fixed_std: Flag = added(False)
    """The policy's deviation stays 1."""
    layer_norm: Flag = False

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not run.offline_steps:
            yield "actor_lr_decay", "offline updates (--steps)"
        if run.discrete:
            yield from ((key, "continuous actions") for key in ("deterministic", "tanh_mean", "fixed_std"))
        elif self.deterministic:
            yield from ((key, "deterministic=false") for key in ("tanh_mean", "fixed_std"))
        if not self.beta and self.max_weight >= 1:
            yield "max_weight", "a beta above 0"


class IQL(ActorCritic[IQLConfig]):
    """Implicit Q-learning: expectile values and an advantage-weighted actor."""

    defaults = IQLConfig()
    takes_discrete = True

    def __init__(self, config: IQLConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise, gaussian = setup.initial_noise(), GaussianActor if config.tanh_mean else LinearMeanActor
        head = DeterministicActor if config.deterministic else gaussian
        actor = self.make_actor(CategoricalActor if setup.discrete else head, noise)
        if isinstance(actor, GaussianActor):
            actor.log_std.requires_grad_(not config.fixed_std)
        self.actor = self.trainable(actor, config.actor_lr, decay_steps=config.actor_lr_decay * setup.steps)
        self.critics = self.trainable(self.make_critics(noise).with_target(), config.critic_lr)
        value = StateValue(noise, setup.obs_dim, config.hidden, self.critic_style)
        self.value = self.trainable(value, config.value_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = batch.reward + batch.discount * self.value(batch.next_obs)
            q = self.critics.target(batch.obs, batch.action).amin(MEMBER)

        v = self.value(batch.obs)
        value_loss = self.value_loss(batch, q, v)
        self.value.minimize(value_loss)

        metrics = self.update_critics(batch, self.critics(batch.obs, batch.action), target)
        self.critics.update_target(self.config.tau)

        actor_loss = self.actor_loss(batch, q - v.detach())
        self.actor.minimize(actor_loss)
        return {"value_loss": value_loss, **metrics, "actor_loss": actor_loss, "q": q}

    def value_loss(self, batch: Batch, q: Tensor, v: Tensor) -> Tensor:
        """The expectile loss |τ − 1(u < 0)| u², where u = Q(s, a) − V(s) by the target critics."""
        return expectile_loss(q - v, self.config.expectile)

    def critic_loss(self, batch: Batch, q: Tensor, target: Tensor) -> Tensor:
        """(r + γ V(s') − Q(s, a))², averaged over the critics."""
        return td_error(q, target).square().mean(MEMBER)

    def actor_loss(self, batch: Batch, advantage: Tensor) -> Tensor:
        """−exp(β (Q(s, a) − V(s))) log π(a | s)."""
        weight = (self.config.beta * advantage).exp().clamp(max=self.config.max_weight)
        return weight * self.cloning_loss(batch)

    def cloning_loss(self, batch: Batch) -> Tensor:
        if isinstance(self.actor, GaussianActor | CategoricalActor):
            return -self.actor.log_prob(batch.obs, batch.action)
        return (self.actor(batch.obs) - batch.action).square().sum(-1)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        if isinstance(self.actor, GaussianActor | CategoricalActor):
            return self.actor.sample(obs, noise)
        return self.actor(obs) + 0.1 * noise.normal(obs.shape[1], self.setup.action_dim)
