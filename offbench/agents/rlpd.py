"""Ball, Smith, Kostrikov and Levine, "Efficient Online Reinforcement Learning with Offline Data" (2023).

There is no pretraining. As in the authors' code, the actor and the temperature step once for each step of the
environment, and the critics normalize before their activation.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from offbench.agents.base import DataStats, Metrics, Setup
from offbench.agents.sac import SAC, SACConfig
from offbench.errors import InputError
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER, td_error
from offbench.nets.initialization import xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.online.config import OnlineConfig
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag


@dataclass(frozen=True)
class RLPDConfig(SACConfig):
    layer_norm: Flag = True
    critics: Count = 10
    target_critics: Count = 2
    """A target takes the least of this many, drawn anew for each update."""
    backup_entropy: Flag = True
    actor_period: Count | None = None
    """By default, `updates_per_step`."""


class RLPD(SAC[RLPDConfig]):
    """SAC with half of each batch offline, many critics with layer norm, and many updates a step."""

    defaults = RLPDConfig()
    default_online_steps = 250_000
    online = OnlineConfig(updates_per_step=20.0, offline_ratio=0.5)
    actor_init, critic_init = MLPConfig(xavier()), MLPConfig(xavier(), norm_first=True)
    distinct_ticks = 2

    def __init__(self, config: RLPDConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.period = config.actor_period or 1
        if config.target_entropy is None:
            self.target_entropy = -setup.action_dim / 2

    @classmethod
    def resolve(cls, config: RLPDConfig, stats: DataStats) -> RLPDConfig:
        if config.target_critics > config.critics:
            raise InputError(f"There are only {config.critics} critics to draw from. Lower target_critics.")
        return replace(config, actor_period=config.actor_period or max(1, round(stats.updates_per_step)))

    def networks(self, noise: Noise) -> tuple[SquashedGaussianActor, Critics]:
        return self.make_actor(SquashedGaussianActor, noise), self.make_critics(noise, self.config.critics)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = self.td_target(batch, noise)
        q, penalty, metrics = self.values_and_penalty(batch, noise)
        metrics = metrics | self.update_critics(batch, q, target, penalty)
        self.critics.update_target(self.config.tau)
        return metrics if tick else metrics | self.update_actor(batch, noise)

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        """y = r + γ (min_{i ∈ Z} Q_i(s', a') − α log π(a' | s')), for a random subset Z of the targets."""
        next_action, log_prob = self.actor.sample(batch.next_obs, noise)
        subset = noise.uniform(self.config.critics, 1).topk(self.config.target_critics, MEMBER).indices
        next_q = self.critics.target(batch.next_obs, next_action).take_along_dim(subset, MEMBER).amin(MEMBER)
        entropy = -self.alpha() * log_prob if self.config.backup_entropy else 0
        return batch.reward + batch.discount * (next_q + entropy)

    def critic_loss(self, batch: Batch, q: Tensor, target: Tensor) -> Tensor:
        return td_error(q, target).square().mean(MEMBER)

    def policy_value(self, batch: Batch, action: Tensor) -> Tensor:
        return self.critics(batch.obs, action).mean(MEMBER)

    def temperature_loss(self, log_prob: Tensor) -> Tensor:
        return -self.temperature.log.exp() * (log_prob + self.target_entropy)
