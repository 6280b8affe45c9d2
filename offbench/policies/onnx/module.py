"""An ONNX file, offbench's or another library's, behind the interface of a `PolicyModule`."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from offbench.agents.base import Memory
from offbench.errors import InputError
from offbench.nets.noise import Noise
from offbench.policies.onnx.format import (
    ACTION,
    FURTHER_INPUTS,
    GOAL,
    LAST_ACTION,
    LAST_REWARD,
    MEMORY,
    NEXT_MEMORY,
    NOISE,
    OBSERVATION,
    read_note,
)
from offbench.policies.onnx.runtime import Graph
from offbench.policies.signature import Signature
from offbench.seeding import keyed_generator

log = logging.getLogger(__name__)

FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
INPUTS_PER_REMEMBERING_ROW = 64
"""A guess, as for a transformer's context. It only limits how many episodes are labelled at once."""


class OnnxModule:
    """Tensors are `[1, row, ...]`, with any number of rows, whatever batch the file takes."""

    device, is_replayable = torch.device("cpu"), False

    def __init__(self, content: bytes, name: str) -> None:
        self.graph, self.name = Graph(content, name), name
        self.note = note = read_note(self.graph.model, name)
        self._observation = self._find_observation()
        *batch, obs_dim = self.graph.inputs[self._observation].shape
        self._has_batch_axis = bool(batch)
        self._fixed_batch = _fixed(batch[0]) if batch else 1
        has_memory = MEMORY in self.graph.inputs
        self._outputs = [self._find_action(), *[NEXT_MEMORY] * has_memory]
        action = self.run(2, {self._observation: np.zeros((2, obs_dim))})[0]
        self.signature = Signature(
            obs_dim=obs_dim,
            action_dim=action.shape[1],
            discrete=action.dtype.kind != "f",
            choices=int(note.action_high[0] - note.action_low[0]) + 1 if note and note.discrete else None,
            has_memory=has_memory,
            seeds=(note.seed if note else 0,),
            layout=note.observation_layout if note else None,
            column_names=note.column_names if note else {},
            inputs_per_row=INPUTS_PER_REMEMBERING_ROW if has_memory else 1,
            takes_goal=GOAL in self.graph.inputs and self._observation != GOAL,
            reads_reward=LAST_REWARD in self.graph.inputs,
        )

    def reset(self, key: str | None = None) -> None:
        if self.graph.is_random:
            self.graph.start(int(keyed_generator(0, f"random operators, {key}").integers(2**31)))

    def __call__(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        rows, given = obs.shape[1], memory | {self._observation: obs}
        if self.signature.takes_goal:
            given[self._observation], given[GOAL] = obs.chunk(2, -1)
        if NOISE in self.graph.inputs:
            given[NOISE] = noise.normal(rows, *self.graph.inputs[NOISE].shape[1:])
        outputs = self.run(rows, {name: each[0].detach().numpy() for name, each in given.items()})
        action, *remembered = (torch.from_numpy(each.astype(np.float32))[None] for each in outputs)
        return action, {MEMORY: remembered[0]} if remembered else {}

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory:
        return memory | {LAST_ACTION: action, LAST_REWARD: reward}

    def run(self, rows: int, given: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The action and any next memory, each `[row, width]`. An input that is not given is zeros."""
        if not rows:
            return [each[:0] for each in self.run(1, {})]
        size = self._fixed_batch or rows
        inputs = {}
        for name, spec in self.graph.inputs.items():
            shape = spec.shape[self._has_batch_axis :]
            inputs[name] = np.zeros((rows + -rows % size, *shape), FLOATS[spec.type])
            if name in given:
                inputs[name][:rows] = given[name].reshape(rows, *shape)
        batches = [self._run_batch(inputs, first, size) for first in range(0, rows, size)]
        return [np.concatenate(parts)[:rows] for parts in zip(*batches, strict=True)]

    def _run_batch(self, inputs: Mapping[str, np.ndarray], first: int, size: int) -> list[np.ndarray]:
        rows = slice(first, first + size) if self._has_batch_axis else first
        outputs = self.graph.run(self._outputs, {name: each[rows] for name, each in inputs.items()})
        for name, output in zip(self._outputs, outputs, strict=True):
            is_numeric = isinstance(output, np.ndarray) and output.dtype.kind in "fiub" and output.size
            if not is_numeric or (size > 1 and output.shape[:1] != (size,)):
                raise InputError(
                    f"The output {name!r} of {self.name} is not one row of numbers for each observation. "
                    f"Export the policy with an output named {ACTION!r}, of shape [batch, width]."
                )
        return [output.reshape(size, -1) for output in outputs]

    def _find_observation(self) -> str:
        """A file's only input may have any name. Among several, the names say what each is."""
        inputs = self.graph.inputs
        names = [name for name in inputs if OBSERVATION not in inputs or name not in FURTHER_INPUTS]
        if len(names) != 1:
            raise InputError(
                f"{self.name} has the inputs {list(inputs)}, and offbench does not know what to give them. "
                f"Export the policy with one input, the flat observation, or name them {OBSERVATION} and "
                f"any of {', '.join(FURTHER_INPUTS)}."
            )
        for name, spec in inputs.items():
            has_batch_axis = len(spec.shape) > 1 or len(inputs) > 1
            widths = spec.shape[has_batch_axis:]
            is_flat = len(widths) == 1 or name in FURTHER_INPUTS
            if spec.type not in FLOATS or not is_flat or not all(map(_fixed, widths)):
                raise InputError(
                    f"The input {name!r} of {self.name} is a {spec.type} of shape {spec.shape}. Export the "
                    "policy with floats of shape [batch, width], and a fixed width."
                )
        return names[0]

    def _find_action(self) -> str:
        outputs = self.graph.outputs
        if MEMORY in self.graph.inputs and NEXT_MEMORY not in outputs:
            raise InputError(f"{self.name} takes a {MEMORY}, and gives none. Name that output {NEXT_MEMORY}.")
        outputs = [name for name in outputs if name != NEXT_MEMORY]
        if named := [name for name in outputs if name.lower() in (ACTION, f"{ACTION}s")]:
            return named[0]
        if not outputs:
            raise InputError(f"{self.name} gives no action. Export it with an output named {ACTION!r}.")
        if len(outputs) > 1:
            log.warning(
                "%s has the outputs %s, and the first is taken as the action. To pick another, name it %r.",
                *(self.name, outputs, ACTION),
            )
        return outputs[0]


def _fixed(size: Any) -> int | None:
    """An axis of any size is given as a name, as None or as -1."""
    return size if isinstance(size, int) and size > 0 else None
