"""Packed rows on the device, for a stack of seeds. Sampling from either store is static."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from offbench.nets.noise import Noise


class SharedRows:
    """A dataset's rows, stored once. Each seed draws from those that its list names."""

    def __init__(self, table: Tensor, rows: Sequence[np.ndarray]) -> None:
        self.table = table
        self.count = torch.tensor([[len(own)] for own in rows], device=table.device)
        if all(np.array_equal(own, rows[0]) for own in rows):
            rows = rows[:1]
        index = np.zeros((len(rows), max(map(len, rows))), np.int32)
        for slot, own in enumerate(rows):
            index[slot, : len(own)] = own
        self.index = torch.from_numpy(index).to(table.device)

    def sample(self, noise: Noise, size: int) -> Tensor:
        picks = noise.integers(self.count, size)
        return self.table[self.index.expand(noise.seeds, -1).gather(1, picks)]


class Ring(nn.Module):
    """Each seed's own rows. Once full, new rows replace the oldest, except the `kept` of the first add."""

    table: Tensor
    written: Tensor

    def __init__(self, seeds: int, capacity: int, width: int, device: torch.device, kept: int = 0) -> None:
        super().__init__()
        self.capacity, self.kept = capacity, kept
        self.register_buffer("table", torch.zeros(seeds, capacity, width, device=device))
        self.register_buffer("written", torch.zeros(seeds, 1, dtype=torch.int64, device=device))

    def add(self, slot: int, rows: Tensor) -> np.ndarray:
        """Store `rows`, and return where they went: with too many, where the last of them went."""
        start = int(self.written[slot])
        places = self._places(start, start + len(rows))
        self.table[slot, torch.from_numpy(places)] = rows[len(rows) - len(places) :]
        self.written[slot] += len(rows)
        return places

    def oldest_first(self, slot: int) -> np.ndarray:
        written = int(self.written[slot])
        return np.r_[np.arange(min(written, self.kept)), self._places(self.kept, written)]

    def sample(self, noise: Noise, size: int) -> Tensor:
        picks = noise.integers(self.written.clamp(max=self.capacity), size)
        return self.table[torch.arange(noise.seeds, device=picks.device).unsqueeze(1), picks]

    def _places(self, start: int, stop: int) -> np.ndarray:
        if stop <= self.kept:
            return np.arange(start, stop)
        cycle = self.capacity - self.kept
        return self.kept + (np.arange(max(start, stop - cycle), stop) - self.kept) % cycle
