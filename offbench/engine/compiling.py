"""A whole step, with its backward passes and optimizers, as one compiled graph for each tick."""

import hashlib
import inspect
import os
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from offbench.engine.conditions import no_collection
from offbench.engine.stepping import Outputs, Stepper, rehearsal
from offbench.files import cache_folder
from offbench.nets import products
from offbench.nets.lengths import VARYING_AXES

CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


def compile_ticks(stepper: Stepper, state: Sequence[Tensor], backend: str = "inductor") -> None:
    """Compile now, in a rehearsal, so that a failure comes before the first real step."""
    for tensor, axis in list(VARYING_AXES.items()):
        torch._dynamo.maybe_mark_dynamic(tensor, axis)
    with rehearsal(state), no_collection():  # The compiler makes millions of objects, and keeps most.
        compiled = {}
        for tick in dict.fromkeys(stepper.ticks):
            # Anew for each graph, since Dynamo resets Inductor's `deterministic` after compiling one.
            with _compiler_settings(stepper.number.device):
                compiled[tick] = _compiled(tick, backend)
        stepper.ticks = [compiled[tick] for tick in stepper.ticks]


def _compiled(function: Callable[[], Outputs], backend: str) -> Callable[[], Outputs]:
    """Run `function` once under the compiler, and return a direct call of its graph.

    A static step passes its graph the same tensors every time. So Dynamo's guards and bookkeeping, which cost
    a small update several percent, are needed only this once.
    """
    calls = []

    def recording_backend(graph: torch.fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any]:
        compiled = torch._dynamo.lookup_backend(backend)(graph, examples)

        def record(*inputs: Tensor) -> Any:
            calls.append((partial(compiled, *inputs), compiled(*inputs)))
            return calls[-1][1]

        return record

    # Dynamo allows a code object only a few graphs, so each step gets a copy of its own.
    assert isinstance(function, types.FunctionType)
    own = types.FunctionType(function.__code__.replace(), function.__globals__, closure=function.__closure__)
    outputs = torch.compile(own, backend=recording_backend, fullgraph=True, dynamic=False)()
    ((call, results),) = calls
    places = {name: list(map(id, results)).index(id(tensor)) for name, tensor in outputs.items()}

    def run() -> Outputs:
        results = call()
        return {name: results[place] for name, place in places.items()}

    return run


@contextmanager
def _compiler_settings(device: torch.device) -> Iterator[None]:
    earlier = os.environ.get(CACHE_VARIABLE)
    os.environ[CACHE_VARIABLE] = str(cache_folder().absolute() / "compiled")
    try:
        from torch._dynamo import config as dynamo
        from torch._inductor import config as inductor

        # Left to autograd, the product stays twice differentiable. The cache cannot see inside it, so its
        # source is part of the key.
        torch.compiler.allow_in_graph(products.product)
        source = hashlib.sha256(inspect.getsource(products).encode()).hexdigest()
        with (
            dynamo.patch(trace_autograd_ops=True, force_parameter_static_shapes=False),
            inductor.patch(
                unsafe_marked_cacheable_functions={f"{products.__name__}.product": source},
                # On a GPU, Inductor would otherwise choose padding and the order of sums by timing them.
                deterministic=True,
                size_asserts=False,
                compile_threads=torch.get_num_threads(),
            ),
            inductor.patch(_cpu_settings() if device.type == "cpu" else {}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # True fp32 is on purpose.
            yield
    finally:
        if earlier is None:
            del os.environ[CACHE_VARIABLE]
        else:
            os.environ[CACHE_VARIABLE] = earlier


def _cpu_settings() -> dict[str, Any]:
    return {
        "cpp_wrapper": True,
        # torch already runs these instructions, so Inductor need not build and load a test of each.
        "cpp.vec_isa_ok": torch.backends.cpu.get_cpu_capability().startswith("AVX") or None,
        # The noise's long expressions would be generated anew for each use, and for each choice of tiles.
        "realize_opcount_threshold": 12,
        "cpp.enable_tiling_heuristics": False,
    }
