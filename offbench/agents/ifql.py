"""IFQL, from Park, Li and Levine, "Flow Q-Learning" (2025): IDQL (Hansen-Estruch et al., 2023) with a flow.

As in the authors' code, every loss and the targets see the weights from before the step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Metrics, Setup
from offbench.agents.networks import Activation, ActorCriticConfig
from offbench.nets.axes import MEMBER
from offbench.nets.flows import Field, best_of, draw_several, flow_errors
from offbench.nets.initialization import xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.noise import Noise
from offbench.nets.values import StateValue, expectile_loss
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, Positive, Share, Widths


@dataclass(frozen=True)
class IFQLConfig(ActorCriticConfig):
    hidden: Widths = (512, 512, 512, 512)
    normalize: Flag = False
    activation: Activation = "gelu"
    layer_norm: Flag = True
    value_lr: PerTrial[Positive] = 3e-4
    expectile: PerTrial[Share] = 0.9
    action_samples: Count = 32
    flow_steps: Count = 10


class IFQL(ActorCritic[IFQLConfig]):
    """IQL's values, which pick the best of several actions from a flow model of the data."""

    defaults = IFQLConfig()
    actor_init = critic_init = MLPConfig(xavier())
    acting_networks = ("actor", "critics")
    actor: Field

    def __init__(self, config: IFQLConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise = setup.initial_noise()
        self.actor = self.trainable(self.make_actor(Field, noise, sum(setup.dims) + 1), config.actor_lr)
        self.critics = self.trainable(self.make_critics(noise).with_target(), config.critic_lr)
        value = StateValue(noise, setup.obs_dim, config.hidden, self.critic_style)
        self.value = self.trainable(value, config.value_lr)
        self.draws_per_action = config.action_samples

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        with torch.no_grad():
            target = batch.reward + batch.discount * self.value(batch.next_obs)
            q = self.critics.target(batch.obs, batch.action).amin(MEMBER)
        self.critics.update_target(self.config.tau)

        value_loss = self.value_loss(batch, q, self.value(batch.obs))
        self.value.minimize(value_loss)

        x_0, t = noise.normal_like(batch.action), noise.uniform(batch.action.shape[1], 1)
        flow_loss = self.flow_loss(batch, x_0, t)
        self.actor.minimize(flow_loss)

        metrics = self.update_critics(batch, self.critics(batch.obs, batch.action), target)
        return metrics | {"value_loss": value_loss, "flow_loss": flow_loss, "q": q}

    def value_loss(self, batch: Batch, q: Tensor, v: Tensor) -> Tensor:
        return expectile_loss(q - v, self.config.expectile)

    def flow_loss(self, batch: Batch, x_0: Tensor, t: Tensor) -> Tensor:
        return flow_errors(self.actor, batch.obs, x_0, batch.action, t).mean(-1)

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        """argmax_i min Q(s, a_i), over `action_samples` draws from the flow."""
        count, steps = self.config.action_samples, self.config.flow_steps
        actions = draw_several(self.actor, obs, noise, count, self.setup.action_dim, steps)
        return best_of(actions, self.critics.of_each(obs, actions).amin(MEMBER))
