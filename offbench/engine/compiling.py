"""A whole step, with its backward passes and optimizers, as one compiled graph for each tick."""

import hashlib
import inspect
import os
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from offbench.engine.stepping import Outputs, Stepper, rehearsal
from offbench.files import cache_folder
from offbench.nets import products

CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


def compile_ticks(stepper: Stepper, state: Sequence[Tensor], backend: str = "inductor") -> None:
    """Compile now, in a rehearsal, so that a failure comes before the first real step."""
    with _compiler_settings(stepper.number.device), rehearsal(state):
        stepper.ticks = [_compiled(tick, backend) for tick in stepper.ticks]
        stepper(0, len(stepper.ticks))


def _compiled(function: Callable[[], Outputs], backend: str) -> Callable[[], Outputs]:
    # Dynamo files its graphs by code object, and checks hundreds of guards to choose among them. A step is
    # static, so with a code object of its own it has one graph and needs no guard.
    assert isinstance(function, types.FunctionType)
    own = types.FunctionType(function.__code__.replace(), function.__globals__, closure=function.__closure__)
    options: dict[str, Any] = {"guard_filter_fn": lambda guards: [False] * len(guards)}
    return torch.compile(own, backend=backend, fullgraph=True, dynamic=False, options=options)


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
            dynamo.patch(trace_autograd_ops=True),
            inductor.patch(
                unsafe_marked_cacheable_functions={f"{products.__name__}.product": source},
                size_asserts=False,
                compile_threads=torch.get_num_threads(),
                cpp_wrapper=device.type == "cpu",
            ),
        ):
            yield
    finally:
        if earlier is None:
            del os.environ[CACHE_VARIABLE]
        else:
            os.environ[CACHE_VARIABLE] = earlier
