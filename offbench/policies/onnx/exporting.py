"""A policy as the bytes of an ONNX file, which has been seen to act as the policy does."""

from itertools import count

import numpy as np
import torch

from offbench.agents.base import Memory
from offbench.agents.registry import NAMES
from offbench.errors import InputError
from offbench.nets.noise import Stream
from offbench.policies.module import PolicyModule
from offbench.policies.onnx.format import (
    FORMAT_VERSION,
    GOAL,
    LAST_ACTION,
    MEMORY,
    OBSERVATION,
    OnnxNote,
    write_note,
)
from offbench.policies.onnx.module import OnnxModule
from offbench.policies.onnx.runtime import import_onnx
from offbench.policies.onnx.step import FlatStep
from offbench.policies.onnx.tracing import trace

TRIALS = ((1, 2), (64, 2), (2, 32))
"""The rows and steps of the made-up episodes on which the file is compared with the policy."""
TOLERANCE = 1e-4
"""Of the range of an action."""
MOST_TIES = 0.01
"""The share of actions that may differ, since rounding can decide between two choices that score alike."""


def to_onnx(module: PolicyModule) -> bytes:
    onnx, _ = import_onnx()
    try:
        model = trace(module, onnx)
        write_note(model, _note(module))
        content = model.SerializeToString()
        _compare(module, OnnxModule(content, "Its graph"))
    except InputError as error:
        raise InputError(f"This policy cannot be exported. {error}") from None
    except Exception as error:  # An agent or a network of the user's own may raise anything.
        cause = " ".join(str(error).split())[:400]
        raise InputError(
            f"This policy cannot be exported, since torch could not trace it ({type(error).__name__}: "
            f"{cause}). Act with operators that torch.onnx supports."
        ) from error
    return content


def _note(module: PolicyModule) -> OnnxNote:
    signature, scaling, kind = module.signature, module.frame_scaling.slot(0), type(module.agent)
    return OnnxNote(
        format=FORMAT_VERSION,
        agent=NAMES.get(kind, kind.__name__),
        seed=signature.seeds[0],
        observation_mean=scaling.obs_mean.tolist(),
        observation_std=scaling.obs_std.tolist(),
        action_low=scaling.action_low[: signature.action_dim].tolist(),
        action_high=scaling.action_high[-signature.action_dim :].tolist(),
        discrete=signature.discrete,
        observation_layout=signature.layout,
        column_names=signature.column_names,
    )


@torch.no_grad()
def _compare(module: PolicyModule, exported: OnnxModule) -> None:
    """A trace follows one path through Python, and so can be wrong without any error."""
    step, scaling, stream, draws = FlatStep(module), module.frame_scaling, Stream([0], "export").at, count()
    low, high = scaling.action_low.numpy()[0], scaling.action_high.numpy()[0]
    allowed = 0 if module.signature.discrete else TOLERANCE * (high - low) + 4 * np.spacing(abs(high))
    for rows, steps in TRIALS:
        module.reset()
        memory: Memory = {}
        flat_memory: dict[str, np.ndarray] = {}
        agreements = []
        for _ in range(steps):
            noise = stream(next(draws))
            inputs = {name: noise.normal(rows, *shape)[0] for name, shape in step.input_shapes.items()}
            for name in inputs.keys() & {OBSERVATION, GOAL}:
                inputs[name] = scaling.raw_observation(inputs[name])[0]
            inputs[LAST_ACTION] = scaling.raw_action(noise.normal(rows, module.agent.setup.action_dim))[0]
            inputs.pop(MEMORY, None)
            expected, memory = step.act(inputs, memory)
            arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
            action, *remembered = exported.run(rows, arrays | flat_memory)
            flat_memory = {MEMORY: remembered[0]} if remembered else {}
            if not expected.isfinite().all():
                raise InputError("Its actions are not finite. Export an earlier checkpoint.")
            agreements.append((abs(action - expected[0].numpy()) <= allowed).all(1))
        if 1 - np.mean(agreements) > MOST_TIES:
            raise InputError(
                "Its graph does not act as it does. Acting must not draw from torch's own generator, keep "
                "state in Python, or depend on the number of rows. A stacked agent can draw from `noise`."
            )
