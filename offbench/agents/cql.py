"""Kumar et al., "Conservative Q-Learning for Offline Reinforcement Learning" (2020), with CORL's settings.

As in CORL and the authors' code, the target has no entropy, and the log-sum-exp also takes actions that the
policy proposes for the next state, valued at this one. The critics step before the actor, as in the paper;
CORL computes both losses first. There is no cloning warm-up.
"""

import math
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.discrete_cql import DiscreteCQL
from offbench.agents.sac import SAC, SACConfig
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER
from offbench.nets.initialization import orthogonal, xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.network import Multiplier
from offbench.nets.noise import Noise
from offbench.nets.per_trial import aligned
from offbench.nets.values import Critics
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.schedule import Schedule
from offbench.settings import Count, Flag, Positive, Real, Scheduled, Widths

MAX_MULTIPLIER = 1e6


@dataclass(frozen=True)
class CQLConfig(SACConfig):
    hidden: Widths = (256, 256, 256)
    normalize: Flag = True
    actor_lr: PerTrial[Positive] = 3e-5
    temperature_lr: PerTrial[Positive] = 3e-5
    critic_hidden: Widths | None = None
    """By default, the actor's."""
    min_q_weight: PerTrial[Scheduled] = 10.0
    action_samples: Count = 10
    max_backup: Flag = False
    min_gap: PerTrial[Real | None] = None
    lagrange: Flag = False
    target_gap: PerTrial[Real] = 0.8

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not self.lagrange:
            yield "target_gap", "lagrange=true"
        if not self.min_q_weight:
            yield from ((key, "a min_q_weight above 0") for key in ("min_gap", "lagrange", "target_gap"))
        if self.action_samples == 1:
            yield "max_backup", "action_samples above 1"


class CQLActor(SquashedGaussianActor):
    """Its log deviation has a learned gain and offset."""

    min_log_std = -20

    def __init__(self, noise: Noise, obs_dim: int, action_dim: int, hidden: Widths, style: MLPConfig) -> None:
        super().__init__(noise, obs_dim, action_dim, hidden, style)
        self.gain, self.offset = (nn.Parameter(torch.full((noise.seeds, 1, 1), each)) for each in (1.0, -1.0))

    def normal(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = super().normal(obs)
        return mean, self.gain * log_std + self.offset


Config = TypeVar("Config", bound=CQLConfig)


class CQL(SAC[Config]):
    """SAC whose critics push down the values of actions that are not in the data."""

    defaults = CQLConfig()
    default_steps, default_online_steps, warmup_steps = 1_000_000, 0, 0
    discrete_form = DiscreteCQL
    actor_head: type[SquashedGaussianActor] = CQLActor
    actor_init = MLPConfig(last_init=xavier(0.01))
    critic_init = MLPConfig(orthogonal(math.sqrt(2)), last_init=orthogonal(0.01))

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.inputs_per_row = 1 + 3 * config.action_samples
        alpha = config.min_q_weight
        self.min_q_weight = (
            Schedule.parse(alpha, setup.steps) if isinstance(alpha, str) else Schedule(alpha, alpha)
        )
        self.multiplier = Multiplier(len(setup.seeds), 1.0, MAX_MULTIPLIER).with_adam(config.critic_lr)

    def networks(self, noise: Noise) -> tuple[SquashedGaussianActor, Critics]:
        return self.make_actor(self.actor_head, noise), self.make_critics(
            noise, hidden=self.config.critic_hidden
        )

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        count = self.config.action_samples if self.config.max_backup else 1
        next_actions, _ = self.actor.sample(batch.next_obs, noise, count)
        next_q = self.critics.target.of_each(batch.next_obs, next_actions).amin(MEMBER)
        return batch.reward + batch.discount * next_q.amax(1)

    def values_and_penalty(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor, Metrics]:
        config = self.config
        actions, log_density = self.proposals(batch, noise)
        both = self.critics.of_each(batch.obs, torch.cat([batch.action.unsqueeze(1), actions], 1))
        q = both[:, :, 0]
        gap = self.gap(batch, q, both[:, :, 1:].unflatten(2, (3, -1)), log_density)
        gap = (gap if config.min_gap is None else gap.clamp(min=aligned(config.min_gap, gap))).mean(MEMBER)
        loss = self.conservative_loss(gap)
        metrics = {"gap": gap, "conservative_loss": loss}
        if not config.lagrange:
            return q, loss, metrics
        multiplier, multiplier_loss = self.multiplier(), self.multiplier_loss(loss.detach())
        self.multiplier.minimize(multiplier_loss)
        return q, multiplier * loss, metrics | {"multiplier": multiplier, "multiplier_loss": multiplier_loss}

    def conservative_loss(self, gap: Tensor) -> Tensor:
        """α · gap, or with `lagrange` α · (gap − τ), summed over both critics."""
        alpha = 2 * self.min_q_weight.at(self.critics.adam.count.unsqueeze(1))
        return alpha * (gap - self.config.target_gap if self.config.lagrange else gap)

    def multiplier_loss(self, conservative_loss: Tensor) -> Tensor:
        return -self.multiplier.log.exp().clamp(max=MAX_MULTIPLIER) * conservative_loss

    @torch.no_grad()
    def proposals(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        """Actions of three kinds, end to end, and their log densities, `[seed, 1, kind, sample, row]`."""
        count = self.config.action_samples
        now, log_now = self.actor.sample(batch.obs, noise, count)
        later, log_later = self.actor.sample(batch.next_obs, noise, count)
        uniform = 2 * noise.uniform(*now.shape[1:]) - 1
        log_uniform = torch.full_like(log_now, -self.setup.action_dim * math.log(2))
        log_density = torch.stack([log_uniform, log_now, log_later], 1).unsqueeze(MEMBER)
        return torch.cat([uniform, now, later], 1), log_density

    def gap(self, batch: Batch, q: Tensor, proposed: Tensor, log_density: Tensor) -> Tensor:
        """log Σ_a exp Q(s, a) − Q(s, a_data), as `[seed, member, row]`. The sum is importance-sampled."""
        return (proposed - log_density).logsumexp((2, 3)) - q
