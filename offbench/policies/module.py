"""Acting as a pure module: a raw observation, noise and memory in; a raw action and memory out."""

from typing import Protocol

import torch
from torch import Tensor, nn

from offbench.agents.base import Agent, Memory
from offbench.nets.noise import Noise
from offbench.policies.signature import Signature
from offbench.replay.scaling import Scaling


class Acting(Protocol):
    """All that playing a trained policy asks of it: a `PolicyModule`, or an ONNX file's `OnnxModule`."""

    signature: Signature
    device: torch.device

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
            obs_dim=setup.obs_dim,
            action_dim=1 if setup.discrete else setup.action_dim,
            discrete=setup.discrete,
            choices=setup.action_dim if setup.discrete else None,
            has_memory=agent.has_memory,
            seeds=setup.seeds,
            layout=setup.layout,
            column_names=column_names,
            inputs_per_row=agent.inputs_per_row,
        )

    def reset(self, key: str | None = None) -> None:
        self.agent.reset()

    def forward(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        """The action to be evaluated. The memory is empty at an episode's first step."""
        action, memory = self.agent.act_with_memory(self.scaling.observation(obs), noise, memory)
        return self.scaling.raw_action(action), memory

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory:
        return self.agent.remember(memory, self.scaling.action(action), reward)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to gather rows with. It is static."""
        return self.scaling.raw_action(self.agent.explore(self.scaling.observation(obs), noise))
