"""The form that `cql` takes on discrete actions: Double DQN with the penalty of Kumar et al. (2020), eq. 4.

The penalty's weight and the single critic are d3rlpy's. Its Huber loss is a squared error here, and its
target is a running average and not a copy every 8,000 updates, which suits only runs as long as Atari's.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import ActorCriticConfig
from offbench.nets.actors import one_hot_of_best
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.nets.values import ChoiceCritics
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import NonNegative


@dataclass(frozen=True)
class DiscreteCQLConfig(ActorCriticConfig):
    min_q_weight: PerTrial[NonNegative] = 1.0

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        yield from ((key, "continuous actions") for key in ("actor_lr", "actor_dropout"))


class DiscreteCQL(ActorCritic[DiscreteCQLConfig]):
    """Q-learning that pushes down the values of the choices that are not in the data."""

    defaults = DiscreteCQLConfig()
    takes_discrete = True
    online = OnlineConfig(random_share=0.1)
    acting_networks = ("critics",)
    critics: ChoiceCritics

    def __init__(self, config: DiscreteCQLConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        critics = ChoiceCritics(setup.initial_noise(), *setup.dims, config.hidden, 1, self.critic_style)
        self.critics = self.trainable(critics.with_target(), config.critic_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = self.td_target(batch, noise)
        of_choices = self.critics.of_choices(batch.obs)
        q = (of_choices * batch.action.unsqueeze(MEMBER)).sum(-1)
        gap = (of_choices.logsumexp(-1) - q).mean(MEMBER)
        conservative_loss = self.conservative_loss(gap)
        metrics = self.update_critics(batch, q, target, conservative_loss)
        self.critics.update_target(self.config.tau)
        return metrics | {"gap": gap, "conservative_loss": conservative_loss, "q": q.mean(MEMBER)}

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        """y = r + γ Q'(s', argmax_a Q(s', a))."""
        best = one_hot_of_best(self.act(batch.next_obs, noise))
        return batch.reward + batch.discount * self.critics.target(batch.next_obs, best).mean(MEMBER)

    def conservative_loss(self, gap: Tensor) -> Tensor:
        """α (log Σ_a exp Q(s, a) − Q(s, a_data))."""
        return self.config.min_q_weight * gap

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.critics.of_choices(obs).mean(MEMBER)
