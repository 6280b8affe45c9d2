"""Early stopping for each member of an ensemble."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.errors import TrainingError

MIN_IMPROVEMENT = 0.01


class BestMembers:
    """Each member's weights from when its held-out error was lowest. Weights are `[1, member, ...]`."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self.weights = [weight.detach()[0] for weight in weights]
        self.snapshots = [weight.clone() for weight in self.weights]
        self.errors = torch.full((len(self.weights[0]),), math.inf, device=self.weights[0].device)
        self.last_improved = torch.tensor(0)

    def state(self) -> dict[str, Tensor]:
        snapshots = {f"best.{number}": snapshot for number, snapshot in enumerate(self.snapshots)}
        return snapshots | {"best.errors": self.errors, "best.last_improved": self.last_improved}

    def waited(self, updates: int) -> int:
        return updates - int(self.last_improved)

    def consider(self, errors: Tensor, updates: int, is_settled: bool = False) -> None:
        """Weights that have settled under a decaying rate give way only to clearly better ones."""
        improved = errors < self.errors * (1 + MIN_IMPROVEMENT if is_settled else 1 - MIN_IMPROVEMENT)
        self.errors[improved] = errors[improved]
        for snapshot, weight in zip(self.snapshots, self.weights, strict=True):
            snapshot[improved] = weight[improved]
        if improved.any():
            self.last_improved.fill_(updates)

    def restore(self) -> None:
        if not self.errors.isfinite().all():
            raise TrainingError("The dynamics fit diverged. Lower dynamics.lr, or set dynamics.standardize.")
        for snapshot, weight in zip(self.snapshots, self.weights, strict=True):
            weight.copy_(snapshot)
