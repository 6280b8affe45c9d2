"""The state of a fit that is under way."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from offbench import stopping
from offbench.errors import InputError
from offbench.nets.tensor_files import load_tensors, save_tensors


@dataclass(frozen=True)
class FitCheckpoint:
    path: Path
    every: int

    def restore(self, state: Mapping[str, Tensor]) -> int:
        """Return the updates done. With no usable file that is 0, which leads to the same fit."""
        with suppress(InputError):
            saved, updates = load_tensors(self.path, int)
            for name, tensor in state.items():
                tensor.copy_(saved[name])
            return updates
        return 0

    def offer(self, state: Mapping[str, Tensor], updates: int) -> None:
        stops = stopping.asked.is_set()
        if stops or updates % self.every == 0:
            save_tensors(self.path, state, updates)
        if stops:
            raise KeyboardInterrupt
