"""Acting as a pure module: a raw observation, noise and memory in; a raw action and memory out."""

from typing import Protocol

import torch
from torch import Tensor, nn

from offbench.agents.base import Agent, Memory, has_users_code
from offbench.nets.noise import Noise
from offbench.policies.signature import Signature
from offbench.replay.scaling import Scaling
from offbench.settings import has_plugin

FRAMES = "earlier observations"
"""Under `history`, the entry of the memory that the module keeps beside its agent's."""


class Acting(Protocol):
    """All that playing a trained policy asks of it: a `PolicyModule`, or an ONNX file's `OnnxModule`."""

    signature: Signature
    device: torch.device

    @property
    def is_replayable(self) -> bool:
        """Whether every step does the same operations on the CPU, and runs none of the user's code."""

    def __call__(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]: ...

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory: ...

    def reset(self, key: str | None = None) -> None:
        """New episodes begin. Whatever randomness it has of its own follows from `key`."""


class PolicyModule(nn.Module):
    """Tensors are `[seed, row, ...]`. A loaded policy has one seed, and one in training has its stack's."""

    def __init__(self, agent: Agent, scaling: Scaling, column_names: dict[str, tuple[str, ...]]) -> None:
        super().__init__()
        self.agent, self.scaling, self.column_names = agent, scaling, column_names
        self.device = scaling.obs_mean.device
        setup = agent.setup
        self.signature = Signature(
            obs_dim=setup.frame_dim,
            action_dim=1 if setup.discrete else setup.action_dim,
            discrete=setup.discrete,
            choices=setup.action_dim if setup.discrete else None,
            has_memory=agent.has_memory or setup.history > 1,
            seeds=setup.seeds,
            layout=setup.layout,
            column_names=column_names,
            inputs_per_row=max(agent.inputs_per_row, agent.draws_per_action),
            takes_goal=agent.traits().takes_goal,
            reads_reward=agent.has_memory and type(agent).remember is not Agent.remember,
        )

    @property
    def is_replayable(self) -> bool:
        agent = self.agent
        is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in self.modules())
        is_shipped = agent.stacks and not (
            has_users_code(type(agent)) or has_plugin(agent.config) or is_hooked
        )
        return is_shipped and self.device.type == "cpu" and not self.signature.has_memory

    def reset(self, key: str | None = None) -> None:
        self.agent.reset()

    def forward(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        """The action to be evaluated. The memory is empty at an episode's first step.

        An `obs` that holds its history already, as the rows of training do, is taken as it is.
        """
        width, history, frames = self.signature.obs_dim, self.agent.setup.history, {}
        obs, goal = (obs[..., :-width], obs[..., -width:]) if self.signature.takes_goal else (obs, None)
        if history > 1 and obs.shape[-1] == width:
            earlier = memory[FRAMES] if memory else obs.repeat(1, 1, history - 1)
            obs = torch.cat([obs, earlier], -1)
            frames = {FRAMES: obs[..., :-width]}
        seen = self.scaling.observation(obs)
        if goal is not None:
            seen = torch.cat([seen, self.frame_scaling.observation(goal)], -1)
        action, memory = self.agent.act_with_memory(seen, noise, _agents_own(memory))
        return self.scaling.raw_action(action), memory | frames

    @property
    def frame_scaling(self) -> Scaling:
        """Of the newest observation alone."""
        mean, std = (each[..., : self.signature.obs_dim] for each in self.scaling[:2])
        return self.scaling._replace(obs_mean=mean, obs_std=std)

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory:
        if not self.agent.has_memory:
            return memory
        frames = {name: each for name, each in memory.items() if name == FRAMES}
        return self.agent.remember(_agents_own(memory), self.scaling.action(action), reward) | frames

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to gather rows with. It is static, and so its `obs` holds any history already."""
        return self.scaling.raw_action(self.agent.explore(self.scaling.observation(obs), noise))


def _agents_own(memory: Memory) -> Memory:
    return {name: each for name, each in memory.items() if name != FRAMES}
