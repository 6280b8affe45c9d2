"""Park, Li and Levine, "Flow Q-Learning" (2025).

In the paper, `velocity` is v_θ(t, s, x), `flow` is μ_θ(s, z), and `actor` is the one-step policy μ_ω(s, z).

As in the authors' code, every loss and the targets see the weights from before the step, and evaluation
samples the policy. `normalize_q`, which they advise for new tasks, is off, as in their published runs.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from offbench.agents.actor_critic import ActorCritic
from offbench.agents.base import Idle, Metrics, RunKind, Setup
from offbench.agents.networks import Activation, ActorCriticConfig
from offbench.nets.axes import MEMBER, mean_per_seed, td_error
from offbench.nets.flows import Field, flow_errors, integrate
from offbench.nets.initialization import xavier
from offbench.nets.layers import MLPConfig
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, NonNegative, Widths, added


@dataclass(frozen=True)
class FQLConfig(ActorCriticConfig):
    hidden: Widths = (512, 512, 512, 512)
    normalize: Flag = False
    activation: Activation = added("gelu")
    layer_norm: Flag = added(True)
    alpha: PerTrial[NonNegative] = 10.0
    flow_steps: Count = 10
    backup: Literal["mean", "min"] = "mean"
    normalize_q: Flag = False

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not self.alpha:
            yield "flow_steps", "an alpha above 0"


class FQL(ActorCritic[FQLConfig]):
    """A one-step policy that maximizes Q while staying near a flow model of the data's actions."""

    defaults = FQLConfig()
    actor_init = critic_init = MLPConfig(xavier())

    def __init__(self, config: FQLConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise, inputs = setup.initial_noise(), sum(setup.dims)
        self.actor = self.trainable(self.make_actor(Field, noise, inputs), config.actor_lr)
        self.velocity = self.trainable(self.make_actor(Field, noise, inputs + 1), config.actor_lr)
        self.critics = self.trainable(self.make_critics(noise).with_target(), config.critic_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        z = noise.normal_like(batch.action)
        with torch.no_grad():
            target, flow_action = self.td_target(batch, noise), self.flow(batch.obs, z)
        self.critics.update_target(self.config.tau)

        action = self.actor(batch.obs, z)
        q = self.critics(batch.obs, action.clamp(-1, 1)).mean(MEMBER)
        distill_loss = self.distill_loss(action, flow_action)
        actor_loss = self.actor_loss(batch, action, q, distill_loss)
        self.actor.minimize(actor_loss)

        metrics = self.update_flow_and_critics(batch, noise, target)
        return metrics | {"actor_loss": actor_loss, "q": q, "distill_loss": distill_loss}

    def update_flow_and_critics(self, batch: Batch, noise: Noise, target: Tensor) -> Metrics:
        x_0, t = noise.normal_like(batch.action), noise.uniform(batch.action.shape[1], 1)
        flow_loss = self.flow_loss(batch, x_0, t)
        self.velocity.minimize(flow_loss)
        metrics = self.update_critics(batch, self.critics(batch.obs, batch.action), target)
        return metrics | {"flow_loss": flow_loss}

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        """y = r + γ Q(s', μ_ω(s', z')), by the target critics."""
        next_q = self.critics.target(batch.next_obs, self.next_action(batch, noise))
        return batch.reward + batch.discount * self.backed_up(next_q)

    def next_action(self, batch: Batch, noise: Noise) -> Tensor:
        return self.act(batch.next_obs, noise)

    def backed_up(self, q: Tensor) -> Tensor:
        return q.amin(MEMBER) if self.config.backup == "min" else q.mean(MEMBER)

    def critic_loss(self, batch: Batch, q: Tensor, target: Tensor) -> Tensor:
        return td_error(q, target).square().mean(MEMBER)

    def flow_loss(self, batch: Batch, x_0: Tensor, t: Tensor) -> Tensor:
        """‖v_θ(t, s, x_t) − (x_1 − x_0)‖², on the line from the noise x_0 to the data's action x_1."""
        return flow_errors(self.velocity, batch.obs, x_0, batch.action, t).mean(-1)

    def distill_loss(self, action: Tensor, flow_action: Tensor) -> Tensor:
        """‖μ_ω(s, z) − μ_θ(s, z)‖², both from the same z."""
        return (action - flow_action).square().mean(-1)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor, distill_loss: Tensor) -> Tensor:
        """α L_distill − Q(s, μ_ω(s, z))."""
        scale = 1 / mean_per_seed(q.abs()).detach() if self.config.normalize_q else 1
        return self.config.alpha * distill_loss - scale * q

    def flow(self, obs: Tensor, x: Tensor) -> Tensor:
        """μ_θ(s, z): Euler's method from x = z at t = 0 to t = 1."""
        return integrate(self.velocity, obs, x, self.config.flow_steps)

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.actor(obs, noise.normal(obs.shape[1], self.setup.action_dim)).clamp(-1, 1)
