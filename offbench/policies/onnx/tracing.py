"""From a `PolicyModule` to an ONNX graph, by torch's tracing exporter.

It takes a tenth of a second where the newer exporter takes up to ten, and it writes no source paths.
"""

import copy
import inspect
import io
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from offbench.errors import InputError
from offbench.nets.building import unstack_own_networks
from offbench.policies.module import PolicyModule
from offbench.policies.onnx.format import MEMORY, NEXT_MEMORY
from offbench.policies.onnx.step import FlatStep

OPSET = 17
TRACED_ROWS = 3
BATCH = "batch"
READS = ("__bool__", "__int__", "__index__", "__float__", "__array__", "item", "tolist", "numpy")
# These check a distribution's arguments, or seed torch's generator. No action depends on what they read.
MAY_READ = ("torch.distributions", "offbench.nets.noise")


@torch.no_grad()
def trace(module: PolicyModule, onnx: Any) -> Any:
    """An `onnx.ModelProto` that takes any number of rows."""
    module = copy.deepcopy(module).requires_grad_(False)
    unstack_own_networks(module)
    with _RefusingReads():
        step = FlatStep(module)
    module.reset()
    file, names = io.BytesIO(), list(step.input_shapes)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Traced(step),
            tuple(torch.zeros(TRACED_ROWS, *shape) for shape in step.input_shapes.values()),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=names,
            output_names=step.outputs,
            dynamic_axes={name: {0: BATCH} for name in (*names, *step.outputs)},
            do_constant_folding=False,  # It would store a weight again for each use.
        )
    model = onnx.ModelProto.FromString(file.getvalue())
    _declare_widths(model, step)
    return model


def _declare_widths(model: Any, step: FlatStep) -> None:
    """The exporter loses track of them in reshapes."""
    for output in model.graph.output:
        width = (
            step.input_shapes[MEMORY][0] if output.name == NEXT_MEMORY else step.module.signature.action_dim
        )
        for axis in output.type.tensor_type.shape.dim[1:]:
            axis.dim_value = width


class _Traced(nn.Module):
    """It shows the exporter only weights that exist: a loaded policy's critics are on the meta device."""

    def __init__(self, step: FlatStep) -> None:
        super().__init__()
        self.step = step
        self.weights = nn.ParameterList(each for each in step.module.parameters() if not each.is_meta)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _ExportableOperators():
            return self.step(dict(zip(self.step.input_shapes, inputs, strict=True)))


class _ExportableOperators(TorchFunctionMode):
    """Other spellings of the operators that the exporter lacks."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == Tensor.mT.__get__:  # type: ignore[attr-defined]
            return args[0].transpose(-2, -1)
        if func is nn.functional.layer_norm:  # Its widths must be constants.
            args = (args[0], [int(width) for width in args[1]], *args[2:])
        return func(*args, **(kwargs or {}))


class _RefusingReads(TorchFunctionMode):
    """A trace would keep, for every later input, the value that Python read from a tensor."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in READS:
            frame, line = next(
                (frame, line)
                for frame, line in traceback.walk_stack(inspect.currentframe())
                if frame.f_globals.get("__name__") not in (__name__, "torch.overrides", "torch._tensor")
            )
            if not frame.f_globals.get("__name__", "").startswith(MAY_READ):
                raise InputError(
                    f"Line {line} of {Path(frame.f_code.co_filename).name} reads a tensor's value in Python. "
                    "Use torch.where in place of a branch, and no .item() or NumPy."
                )
        return func(*args, **(kwargs or {}))
