"""Andrychowicz et al., "Hindsight Experience Replay" (2017), with the settings of OpenAI's Baselines.

Relabelling is a view of the stored rows (`replay/hindsight.py`). Targets are clipped to the values that the
rewards seen so far allow, where Baselines assumes rewards in [-1, 0], and a true termination is masked.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Metrics, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.errors import InputError
from offbench.nets.actors import DeterministicActor
from offbench.nets.noise import Noise
from offbench.nets.running import RunningStatistics
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial
from offbench.replay.hindsight import GoalReward, Hindsight
from offbench.replay.rows import Batch
from offbench.replay.views import Transitions
from offbench.settings import Count, Flag, NonNegative, Positive, Share, Widths
from offbench.tasks.goals import find_goals
from offbench.tasks.task import Task

RAW_LIMIT, STANDARD_LIMIT, LEAST_STD = 200, 5, 0.01


@dataclass(frozen=True)
class HERConfig(ActorCriticConfig):
    hidden: Widths = (256, 256, 256)
    normalize: Flag = False
    discount: PerTrial[Share] = 0.98
    tau: PerTrial[Share] = 0.05
    actor_lr: PerTrial[Positive] = 1e-3
    critic_lr: PerTrial[Positive] = 1e-3
    target_period: Count = 40
    action_cost: PerTrial[NonNegative] = 1.0
    relabel_ratio: NonNegative = 4.0
    """Relabelled rows for each one left as it was."""


class HER(ActorCritic[HERConfig]):
    """Goal-conditioned DDPG that also learns from the goals it reached by accident."""

    defaults = HERConfig()
    default_steps, default_online_steps = 0, 1_000_000
    # A cycle on Fetch: two episodes, then 40 updates.
    online = OnlineConfig(collect=100, updates_per_step=0.4, exploration_std=0.2, random_share=0.3)
    online_only = True
    lowest: Tensor
    highest: Tensor

    def __init__(self, config: HERConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        goals, seeds = find_goals(setup.layout), len(setup.seeds)
        assert goals is not None
        self.achieved = goals.achieved
        width = setup.obs_dim - (goals.achieved.stop - goals.achieved.start)
        noise = setup.initial_noise()
        actor, critics = self.make_actor(DeterministicActor, noise, width), self.make_critics(noise, 1, width)
        self.actor = self.trainable(actor.with_target(), config.actor_lr)
        self.critics = self.trainable(critics.with_target(), config.critic_lr)
        self.statistics = RunningStatistics(seeds, width, LEAST_STD)  # Of the goal and of the observation.
        for name in ("lowest", "highest"):
            self.register_buffer(name, torch.zeros(seeds, 1))
        self.period = config.target_period

    @classmethod
    def check_task(cls, config: HERConfig, task: Task) -> None:
        if not find_goals(task.observation_layout) or config.n_step > 1:
            raise InputError(
                "her needs one-step targets, and undelayed dict observations with achieved_goal and "
                "desired_goal. Name an environment such as FetchReach-v4."
            )
        GoalReward(task).env.close()

    def batch_view(self, transitions: Transitions, task: Task | None) -> Hindsight:
        assert task
        goals, ratio = find_goals(task.observation_layout), self.config.relabel_ratio
        assert goals
        assert task.time_limit
        return Hindsight(
            **vars(transitions),
            share=ratio / (ratio + 1),
            goals=goals,
            goal_reward=GoalReward(task),
            longest_episode=task.time_limit,
        )

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        config, inputs = self.config, self.inputs(batch.obs)
        with torch.no_grad():
            next_inputs = self.inputs(batch.next_obs)
            next_value = self.critics.target.first(next_inputs, self.actor.target(next_inputs))
            target = self.clip(batch.reward + batch.discount * next_value, batch.reward)

        action = self.actor(inputs)
        q = self.critics.first(inputs, action)
        actor_loss = self.actor_loss(batch, action, q)
        self.actor.minimize(actor_loss)
        metrics = self.update_critics(batch, self.critics(inputs, batch.action), target)
        if tick == 0:
            self.actor.update_target(config.tau)
            self.critics.update_target(config.tau)
        return metrics | {"actor_loss": actor_loss, "q": q}

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        return self.config.action_cost * action.square().mean(-1) - q

    def clip(self, target: Tensor, reward: Tensor) -> Tensor:
        self.lowest.copy_(torch.minimum(self.lowest, reward.amin(1, keepdim=True)))
        self.highest.copy_(torch.maximum(self.highest, reward.amax(1, keepdim=True)))
        decay = torch.ones_like(self.lowest) - self.config.discount
        return torch.where(decay > 0, target.clamp(self.lowest / decay, self.highest / decay), target)

    def inputs(self, obs: Tensor) -> Tensor:
        return self.statistics(self.raw_inputs(obs)).clamp(-STANDARD_LIMIT, STANDARD_LIMIT)

    def raw_inputs(self, obs: Tensor) -> Tensor:
        others = torch.cat([obs[..., : self.achieved.start], obs[..., self.achieved.stop :]], -1)
        return others.clamp(-RAW_LIMIT, RAW_LIMIT)

    def on_new_rows(self, batch: Batch) -> None:
        self.statistics.absorb(self.raw_inputs(batch.obs))

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor(self.inputs(obs))

    def q_value(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.critics.first(self.inputs(obs), action)

    def acting_weights(self) -> dict[str, Tensor]:
        return super().acting_weights() | self.statistics.state_dict(prefix="statistics.")
