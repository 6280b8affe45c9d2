"""Stacked batches, mixed from several stores in exact numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from offbench.nets.noise import Noise
from offbench.replay.rows import Batch, unpack
from offbench.replay.scaling import Scaling
from offbench.replay.stores import Ring, SharedRows


@dataclass(frozen=True)
class Sampler:
    parts: Sequence[tuple[SharedRows | Ring, int]]
    """Each store with its number of rows, in their order in the batch."""
    scaling: Scaling
    discount: float

    def __call__(self, noise: Noise) -> Batch:
        table = torch.cat([store.sample(noise, size) for store, size in self.parts if size], 1)
        return self.scaling.batch(unpack(table, self.scaling.obs_mean.shape[-1]), self.discount)
