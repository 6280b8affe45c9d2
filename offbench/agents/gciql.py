"""Goal-conditioned IQL, as in Park et al., "OGBench: Benchmarking Offline Goal-Conditioned RL" (2025).

The actor has their default loss, DDPG+BC. Every loss and the targets see the weights from before the step.
A step costs 1 until the goal is reached, so the data's own rewards are not used.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import DataStats, Idle, Metrics, RunKind, Setup
from offbench.agents.gcbc import GCBC
from offbench.agents.networks import Activation, ActorCriticConfig
from offbench.errors import InputError
from offbench.nets.actors import UnitGaussianActor
from offbench.nets.axes import MEMBER, mean_per_seed
from offbench.nets.initialization import xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.noise import Noise
from offbench.nets.values import StateValue, expectile_loss
from offbench.per_trial import PerTrial
from offbench.replay.goals import GoalMix, WithGoals
from offbench.replay.rows import Batch
from offbench.replay.views import Transitions
from offbench.settings import Count, Flag, NonNegative, Positive, Share, Widths
from offbench.tasks.task import Task

OF_LOGGED_REWARDS = ("n_step", "reward_scale", "reward_shift", "normalize_rewards", "standardize_rewards")


@dataclass(frozen=True)
class GCIQLConfig(ActorCriticConfig):
    hidden: Widths = (512, 512, 512)
    batch_size: Count = 1024
    activation: Activation = "gelu"
    layer_norm: Flag = True
    value_lr: PerTrial[Positive] = 3e-4
    expectile: PerTrial[Share] = 0.9
    alpha: PerTrial[NonNegative] = 0.3
    actor_random_goals: Share = 0.0
    value_random_goals: Share = 0.3
    value_current_goals: Share = 0.2
    """Shares of a batch. The other goals are later states of the same episode."""

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        yield from ((key, "an agent that learns from logged rewards") for key in OF_LOGGED_REWARDS)


class GCIQL(ActorCritic[GCIQLConfig]):
    """IQL's values of reaching any goal, and an actor that climbs them while staying near the data."""

    defaults = GCIQLConfig()
    needs = ("goal", "value_goal")
    actor_init, critic_init = GCBC.actor_init, MLPConfig(xavier())
    actor: UnitGaussianActor

    def __init__(self, config: GCIQLConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise, inputs = setup.initial_noise(), setup.obs_dim + setup.frame_dim
        self.actor = self.trainable(self.make_actor(UnitGaussianActor, noise, inputs), config.actor_lr)
        self.critics = self.trainable(self.make_critics(noise, 2, inputs).with_target(), config.critic_lr)
        value = StateValue(noise, inputs, config.hidden, self.critic_style)
        self.value = self.trainable(value, config.value_lr)

    @classmethod
    def resolve(cls, config: GCIQLConfig, stats: DataStats) -> GCIQLConfig:
        if config.value_random_goals + config.value_current_goals > 1:
            raise InputError("value_random_goals and value_current_goals add up to more than 1. Lower one.")
        return config

    def batch_view(self, transitions: Transitions, task: Task | None) -> WithGoals:
        config = self.config
        return WithGoals(
            **vars(transitions),
            width=self.setup.frame_dim,
            actor_goals=GoalMix(random=config.actor_random_goals),
            value_goals=GoalMix(config.value_current_goals, config.value_random_goals, is_geometric=True),
        )

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        state, next_state = (torch.cat([obs, batch.value_goal], -1) for obs in (batch.obs, batch.next_obs))
        with torch.no_grad():
            target = batch.reward + batch.discount * self.value(next_state)
            target_q = self.critics.target(state, batch.action).amin(MEMBER)
        self.critics.update_target(self.config.tau)

        value_loss = self.value_loss(batch, target_q, self.value(state))
        self.value.minimize(value_loss)

        actor_state = torch.cat([batch.obs, batch.goal], -1)
        action = self.actor.mean(actor_state)
        q = self.critics(actor_state, action.clamp(-1, 1)).amin(MEMBER)
        actor_loss = self.actor_loss(batch, action, q)
        self.actor.minimize(actor_loss)

        metrics = self.update_critics(batch, self.critics(state, batch.action), target)
        return metrics | {"value_loss": value_loss, "actor_loss": actor_loss, "q": q}

    def value_loss(self, batch: Batch, q: Tensor, v: Tensor) -> Tensor:
        return expectile_loss(q - v, self.config.expectile)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        """−Q(s, μ(s, g), g) / mean |Q| − α log π(a | s, g)."""
        scale = mean_per_seed(q.abs()).detach() + 1e-6
        return self.config.alpha * (action - batch.action).square().sum(-1) / 2 - q / scale
