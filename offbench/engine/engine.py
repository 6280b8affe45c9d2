"""Runs a static step function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Outputs = dict[str, Tensor]
Step = Callable[[Tensor, int], Outputs]
"""Given its number, as a tensor and as a Python integer modulo the period, it changes tensors in place."""
Runner = Callable[[int, int], Outputs]
"""Runs the steps numbered `start + 1` to `stop`, and returns the latest value of each output."""


@dataclass(frozen=True)
class Engine:
    device: torch.device

    def describe(self) -> dict[str, Any]:
        return {"mode": "eager", "threads": torch.get_num_threads()}

    def prepare(self, step: Step, period: int = 1) -> Runner:
        def run(start: int, stop: int) -> Outputs:
            outputs: Outputs = {}
            for number in range(start + 1, stop + 1):
                outputs |= step(torch.tensor(number, device=self.device), number % period)
            return outputs

        return run
