"""Runs a static step function eagerly, replayed, compiled or as a CUDA graph. Nothing else knows which."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor, nn

from offbench.engine.capturing import capture_checked, cuda_capture
from offbench.engine.compiling import compile_ticks
from offbench.engine.conditions import step_conditions
from offbench.engine.replaying import replay_checked
from offbench.engine.stepping import Runner, Step, Stepper, attribute_rehearsal
from offbench.nets.layers import Linear
from offbench.nets.products import MatrixPath

log = logging.getLogger(__name__)

Module = TypeVar("Module", bound=nn.Module)


@dataclass
class Engine:
    device: torch.device
    compiled: bool = False
    captured: bool = False
    matrix: MatrixPath = "blas"
    threads: int = field(default_factory=torch.get_num_threads)
    replayed: bool = False
    """Eager steps are replayed without their Python. No result depends on it, so no run records it."""
    given_up: set[str] = field(default_factory=set)
    """The ways that failed. Engines of one command share it, so that none is tried twice."""
    adopted: WeakSet[nn.Module] = field(default_factory=WeakSet, repr=False, compare=False)

    def describe(self) -> dict[str, Any]:
        mode = "cuda-graph" if self.captured else "compiled" if self.compiled else "eager"
        return {"mode": mode, "compiled": self.compiled, "matrix": self.matrix, "threads": self.threads}

    def eager(self) -> "Engine":
        """For a step whose Python must run every time."""
        return replace(self, compiled=False, captured=False, replayed=False)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Agents and buffers are built, and steps are prepared and run, inside this."""
        current_gpu = torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
        with step_conditions(self.threads), current_gpu:
            yield

    def adopt(self, module: Module) -> Module:
        """Move a module to the device, and its layers onto the matrix path."""
        for layer in module.modules():
            if isinstance(layer, Linear):
                layer.path = self.matrix
        self.adopted.add(module)
        return module.to(self.device)

    def prepare(
        self, step: Step, state: Sequence[Tensor], period: int = 1, distinct_ticks: int | None = None
    ) -> Runner:
        """`state` is every tensor that `step` changes. A way that fails is given up for good, with a note."""
        eager, other = (Stepper(step, period, self.device, distinct_ticks) for _ in range(2))
        with attribute_rehearsal(self.adopted) as assigned:
            runner = self._fastest(other, eager, state)
        if assigned and (self.compiled or self.captured or self.replayed):
            log.warning(
                "The update assigns to %s, which a graph would do only once, so this run goes on eagerly, "
                "and slower. Keep it in a buffer, and change that in place, as copy_() does.",
                assigned[0],
            )
            self.given_up.update(("compiled", "captured"))
            self.compiled, self.captured, self.replayed, runner = False, False, False, eager
        return runner

    def _fastest(self, stepper: Stepper, eager: Stepper, state: Sequence[Tensor]) -> Runner:
        if self.compiled:
            try:
                compile_ticks(stepper, state)
            except Exception as error:
                log.warning("Compiling failed, so this run goes on uncompiled, and slower: %s", _gist(error))
                self.given_up.add("compiled")
                self.compiled, stepper = False, eager
        elif self.replayed:
            try:
                return replay_checked(stepper, eager, state)
            except Exception as error:
                log.info("Steps are not replayed, so this run is slower: %s", _gist(error))
                return eager
        while self.captured:
            try:
                return capture_checked(stepper, eager, state, cuda_capture(self.device))
            except Exception as error:
                way = "uncompiled" if self.compiled else "eagerly"
                log.warning("A CUDA graph was given up, so this run goes on %s: %s", way, _gist(error))
                self.given_up.add("compiled" if self.compiled else "captured")
                self.compiled, self.captured, stepper = False, self.compiled, eager
        return stepper


def _gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
