"""Stacked batches, mixed from several stores in exact numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.nets.noise import Noise
from offbench.replay.rows import Batch
from offbench.replay.stores import Store
from offbench.replay.views import Fields

View = Callable[[Store, Tensor, Noise], Fields]


@dataclass(frozen=True)
class Sampler:
    parts: Sequence[tuple[Store, int]]
    """Each store with its number of rows, in their order in the batch."""
    view: View
    extend: Callable[[Fields, Noise], Fields] | None = None
    """Gives further fields for the whole batch."""

    def __call__(self, noise: Noise) -> Batch:
        parts = [self.view(store, store.pick(noise, size), noise) for store, size in self.parts if size]
        fields = parts[0]
        if len(parts) > 1:
            fields = {name: torch.cat([part[name] for part in parts], 1) for name in fields}
        return Batch(**fields, **(self.extend(fields, noise) if self.extend else {}))
