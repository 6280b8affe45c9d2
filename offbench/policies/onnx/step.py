"""One step of any `PolicyModule`, as a function of the flat tensors that its ONNX file takes and gives."""

import torch
from torch import Tensor

from offbench.agents.base import Memory
from offbench.errors import InputError
from offbench.policies.module import PolicyModule
from offbench.policies.onnx.format import (
    ACTION,
    GOAL,
    LAST_ACTION,
    LAST_REWARD,
    MEMORY,
    NEXT_MEMORY,
    NOISE,
    OBSERVATION,
)
from offbench.policies.onnx.noise_input import DrawRecorder, NoiseInput, Shape


class FlatStep:
    """It learns the shapes of the noise and the memory from two steps on one row.

    The flat memory has a first column that is 1 once an episode has begun. A graph cannot be given an empty
    memory, so it acts both without and with one, and that column picks for each row.
    """

    def __init__(self, module: PolicyModule) -> None:
        self.module, signature = module, module.signature
        first, later, obs = DrawRecorder(), DrawRecorder(), module.frame_scaling.obs_mean
        obs = obs.repeat(1, 1, 1 + signature.takes_goal)
        action, self._like = module(obs, first, {})
        self.input_shapes: dict[str, Shape] = {OBSERVATION: (signature.obs_dim,)}
        if signature.takes_goal:
            self.input_shapes[GOAL] = (signature.obs_dim,)
        self.outputs = [ACTION]
        if signature.has_memory:
            memory = module(obs, later, module.remember(self._like, action, torch.zeros(1, 1)))[1]
            if _shapes(memory) != _shapes(self._like):
                raise InputError("Its memory must keep the shapes that it has after the first step.")
            self.outputs.append(NEXT_MEMORY)
        self._first_draws, self._later_draws = first.shapes, later.shapes
        self._memory_shapes = _shapes(self._like)
        if width := max(sum(torch.Size(shape).numel() for shape in each.shapes) for each in (first, later)):
            self.input_shapes[NOISE] = (width,)
        if signature.has_memory:
            width = 1 + sum(shape.numel() for shape in self._memory_shapes.values())
            self.input_shapes |= {MEMORY: (width,), LAST_ACTION: (signature.action_dim,), LAST_REWARD: ()}

    def __call__(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        action, memory = self.act(inputs, {})
        if not self.module.signature.has_memory:
            return (self._output(action),)
        later_action, later_memory = self.act(inputs, self._unpack(inputs[MEMORY]))
        has_begun = inputs[MEMORY][:, :1] > 0
        packed = torch.where(has_begun, self._pack(later_memory), self._pack(memory))
        action = torch.where(has_begun, later_action, action)
        return self._output(action), torch.cat([torch.ones_like(inputs[MEMORY][:, :1]), packed], 1)

    def act(self, inputs: dict[str, Tensor], memory: Memory) -> tuple[Tensor, Memory]:
        """The module's own step on these inputs, with a memory in its own form."""
        obs = torch.cat([inputs[OBSERVATION], inputs[GOAL]], 1) if GOAL in inputs else inputs[OBSERVATION]
        noise = NoiseInput(inputs.get(NOISE, obs), self._later_draws if memory else self._first_draws)
        if memory:
            memory = self.module.remember(memory, inputs[LAST_ACTION][None], inputs[LAST_REWARD][None])
        return self.module(obs[None], noise, memory)

    def _output(self, action: Tensor) -> Tensor:
        return action[0, :, 0].long() if self.module.signature.discrete else action[0]

    def _pack(self, memory: Memory) -> Tensor:
        shapes = self._memory_shapes
        return torch.cat([memory[name].reshape(-1, shapes[name].numel()).float() for name in shapes], 1)

    def _unpack(self, flat: Tensor) -> Memory:
        parts = flat[:, 1:].split([shape.numel() for shape in self._memory_shapes.values()], 1)
        return {
            name: part.reshape(1, -1, *shape).to(self._like[name].dtype)
            for (name, shape), part in zip(self._memory_shapes.items(), parts, strict=True)
        }


def _shapes(memory: Memory) -> dict[str, torch.Size]:
    return {name: tensor.shape[2:] for name, tensor in memory.items()}
