"""Li, Zhou and Levine, "Reinforcement Learning with Action Chunking" (2025).

It is FQL on chunks of `n_step` actions, which are played open loop. The default is the authors' code's,
which the paper calls QC-FQL. With `action_samples=32` it is the paper's QC: the best of that many chunks.

Their code drops the critics' loss on a chunk that a terminal cuts short, and so never learns what leads to
one. Here such a chunk counts, with its exact return. Rewards after a terminal never do.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from offbench.agents.base import Idle, Memory, Metrics, RunKind, Setup
from offbench.agents.fql import FQL, FQLConfig
from offbench.nets.axes import MEMBER
from offbench.nets.flows import best_of, draw_several, flow_errors
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.replay.views import Chunks, Transitions
from offbench.settings import Count, NonNegative
from offbench.tasks.task import Task


@dataclass(frozen=True)
class QCConfig(FQLConfig):
    n_step: Count = 5
    """The length of a chunk."""
    alpha: PerTrial[NonNegative] = 100.0
    action_samples: Count | None = None

    def _idle(self, run: RunKind) -> Idle:
        if self.action_samples is None:
            yield from super()._idle(run)
        else:
            yield from super(FQLConfig, self)._idle(run)
            yield from ((key, "action_samples=auto") for key in ("alpha", "normalize_q"))


class QC(FQL):
    """Critics and a flow policy over chunks of actions, so that n-step targets have no bias."""

    defaults = QCConfig()
    needs = ("action_chunk",)
    has_memory = True
    config: QCConfig

    def __init__(self, config: QCConfig, setup: Setup) -> None:
        self.width = config.n_step * setup.action_dim
        super().__init__(config, replace(setup, action_dim=self.width))
        self.setup = setup
        if config.action_samples:
            del self.actor
            self.inputs_per_row, self.acting_networks = config.action_samples, ("velocity", "critics")

    def batch_view(self, transitions: Transitions, task: Task | None) -> Chunks:
        return Chunks(**vars(transitions))

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        is_whole = batch.valid[..., -1] | batch.terminated
        batch = replace(batch, action=batch.action_chunk.flatten(2), weight=batch.weight * is_whole)
        if self.config.action_samples is None:
            return super().update(batch, noise, tick)
        with torch.no_grad():
            target = self.td_target(batch, noise)
        self.critics.update_target(self.config.tau)
        return self.update_flow_and_critics(batch, noise, target)

    def next_action(self, batch: Batch, noise: Noise) -> Tensor:
        return self.chunk(batch.next_obs, noise)

    def flow_loss(self, batch: Batch, x_0: Tensor, t: Tensor) -> Tensor:
        """FQL's, less the actions past the episode's end."""
        errors = flow_errors(self.velocity, batch.obs, x_0, batch.action, t)
        return (batch.valid * errors.unflatten(-1, (self.config.n_step, -1)).mean(-1)).mean(-1)

    def chunk(self, obs: Tensor, noise: Noise) -> Tensor:
        """The next actions, end to end."""
        if (count := self.config.action_samples) is None:
            return self.actor(obs, noise.normal(obs.shape[1], self.width)).clamp(-1, 1)
        chunks = draw_several(self.velocity, obs, noise, count, self.width, self.config.flow_steps)
        return best_of(chunks, self.backed_up(self.critics.of_each(obs, chunks)))

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.chunk(obs, noise)[..., : self.setup.action_dim]

    def act_with_memory(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        """The memory holds the actions that are `left` of the last chunk, with the next one first."""
        plan, size = self.chunk(obs, noise), self.setup.action_dim
        left = memory.get("left", 0 * obs[..., :1])  # A trace would fix the rows of zeros_like.
        plan = torch.where(left > 0, memory.get("plan", plan), plan)
        left = (left - 1) % self.config.n_step
        return plan[..., :size], {"plan": torch.cat([plan[..., size:], plan[..., :size]], -1), "left": left}

    def explore_with_memory(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        return self.act_with_memory(obs, noise, memory)

    def q_value(self, obs: Tensor, action: Tensor) -> Tensor:
        """Of holding the action for a whole chunk."""
        return self.critics(obs, action.repeat(1, 1, self.config.n_step)).mean(MEMBER)
