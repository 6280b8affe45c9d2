"""Lillicrap et al., "Continuous Control with Deep Reinforcement Learning" (2016), with TD3's sizes.

The options are ElegantRL's. Its running deviation averages those of each new chunk of rows. This one also
counts how far the chunks' means move, so that it holds for chunks of one row too.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import DeterministicActor
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.nets.running import RunningStatistics
from offbench.nets.values import Critics
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, Positive, Share

LEAST_STD = 1e-4


@dataclass(frozen=True)
class DDPGConfig(ActorCriticConfig):
    normalize: Flag = False
    max_gradient_norm: PerTrial[Positive | None] = None
    huber: Flag = False
    actor_uses_target: Flag = False
    running_rate: Share = 0.0
    """The weight of each new chunk of rows in the statistics of states and values. 0 turns them off."""

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if run.online_steps == 0:
            yield "running_rate", "--online-steps"


class DDPG(ActorCritic[DDPGConfig]):
    """A deterministic actor that climbs one critic."""

    defaults = DDPGConfig()
    default_steps, default_online_steps, warmup_steps = 0, 1_000_000, 25_000
    online = OnlineConfig(exploration_std=0.1)

    def __init__(self, config: DDPGConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise, clip = setup.initial_noise(), config.max_gradient_norm
        actor, critics = self.make_actor(DeterministicActor, noise), self.make_critics(noise, members=1)
        self.actor = self.trainable(actor.with_target(), config.actor_lr, max_norm=clip)
        self.critics = self.trainable(critics.with_target(), config.critic_lr, max_norm=clip)
        self.states = RunningStatistics(len(setup.seeds), setup.obs_dim, LEAST_STD)
        self.values = RunningStatistics(len(setup.seeds), 1, LEAST_STD)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        config, obs = self.config, self.states(batch.obs)
        q = self.value(self.critics, obs, batch.action).unsqueeze(MEMBER)
        metrics = self.update_critics(batch, q, self.td_target(batch))
        self.critics.update_target(config.tau)

        action = self.actor(obs)
        q = self.value(self.critics.target if config.actor_uses_target else self.critics, obs, action)
        actor_loss = self.actor_loss(batch, action, q)
        self.actor.minimize(actor_loss)
        self.actor.update_target(config.tau)
        return metrics | {"actor_loss": actor_loss, "q": q}

    def critic_loss(self, batch: Batch, q: Tensor, target: Tensor) -> Tensor:
        q = q.squeeze(MEMBER)
        return huber_loss(q, target, reduction="none") if self.config.huber else (q - target).square()

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        return -q

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        obs = self.states(batch.next_obs)
        return batch.reward + batch.discount * self.value(self.critics.target, obs, self.actor.target(obs))

    def value(self, critics: Critics, obs: Tensor, action: Tensor) -> Tensor:
        return critics.first(obs, action) * self.values.std[..., 0] + self.values.mean[..., 0]

    def on_new_rows(self, batch: Batch) -> None:
        if rate := self.config.running_rate:
            self.values.absorb(self.td_target(batch).unsqueeze(-1), rate)
            self.states.absorb(batch.obs, rate)

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor(self.states(obs))

    def q_value(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.value(self.critics, self.states(obs), action)

    def acting_weights(self) -> dict[str, Tensor]:
        return super().acting_weights() | self.states.state_dict(prefix="states.")
