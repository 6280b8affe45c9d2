"""Which engine a stack gets: from the machine and the amount of work, never from the state of a cache."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from offbench.engine.devices import find_device
from offbench.engine.engine import Engine
from offbench.engine.processor import fp32_path, has_bf16
from offbench.errors import InputError
from offbench.settings import checked

log = logging.getLogger(__name__)

Mode = Literal["auto", "eager", "compiled", "cuda-graph"]
Precision = Literal["fp32", "bf16"]

# About where the time saved repays a first compilation. A CPU pays for a wide stack, and a GPU hardly.
CPU_COMPILES_FROM_UPDATES = 15_000
GPU_COMPILES_FROM_STEPS = 100_000
CPU_REPLAYS_FROM_STEPS = 200


@dataclass(frozen=True)
class EngineChoice:
    device: torch.device
    mode: Mode
    precision: Precision
    threads: int
    given_up: set[str] = field(default_factory=set)
    any_gpu: bool = False
    """Whether the user left open which GPU to use."""

    @classmethod
    def from_options(
        cls, device: str, mode: str, precision: str, threads: int | None = None
    ) -> "EngineChoice":
        found = find_device(device)
        choice = cls(
            found,
            checked("engine", mode, Mode),
            checked("precision", precision, Precision),
            threads or torch.get_num_threads(),
            any_gpu=found.type == "cuda" and device in ("auto", "cuda"),
        )
        if mode == "cuda-graph" and choice.device.type != "cuda":
            raise InputError("The engine cuda-graph needs a GPU. Choose auto, eager or compiled.")
        if precision == "bf16" and not has_bf16(choice.device):
            log.warning("This hardware only emulates bf16, so it will be slower than fp32.")
        return choice

    def for_process(self, index: int) -> "EngineChoice":
        """For one of several processes, which take the visible GPUs in turn, unless one was named."""
        if not self.any_gpu:
            return self
        return replace(self, device=torch.device("cuda", index % torch.cuda.device_count()))

    def engine_for(
        self,
        steps: int,
        width: float = 1,
        recorded: Mapping[str, Any] | None = None,
        is_shipped: bool = False,
    ) -> Engine:
        """`recorded` describes the engine that a run began with on this device, which it keeps if it can.

        `width` is a step's arithmetic, in seeds of the usual size.
        Only a step that `is_shipped` is replayed: a user's code may print or count, and a replay would not.
        """
        on_gpu = self.device.type == "cuda"
        is_long = steps >= GPU_COMPILES_FROM_STEPS if on_gpu else steps * width >= CPU_COMPILES_FROM_UPDATES
        compiled = self.mode == "compiled" or (self.mode != "eager" and is_long)
        captured = on_gpu and self.mode in ("auto", "cuda-graph")
        if recorded and self.mode in ("auto", recorded["mode"]):
            compiled, captured = recorded["compiled"], recorded["mode"] == "cuda-graph"
        fp32 = fp32_path(self.device, recorded["matrix"] if recorded else None)
        return Engine(
            self.device,
            compiled=compiled and "compiled" not in self.given_up,
            captured=captured and "captured" not in self.given_up,
            matrix="bf16" if self.precision == "bf16" else fp32,
            threads=recorded["threads"] if recorded else self.threads,
            replayed=is_shipped and self.mode == "auto" and not on_gpu and steps >= CPU_REPLAYS_FROM_STEPS,
            given_up=self.given_up,
        )
