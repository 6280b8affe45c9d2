"""Packed rows on the device, for a stack of seeds. Reading from either store is static."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from offbench.nets.noise import Noise

EPISODE_STRIDE = 2**32
"""A row's place is `episode * EPISODE_STRIDE + timestep`, so its successor's place is one more."""
NOWHERE = -2


class Store:
    """Rows by index, `[seed, ...]`. A row's successor, if it is stored at all, is `stride` further on."""

    place: Tensor
    stride = 1
    size: int
    """One more than the largest index."""
    is_real = True

    def pick(self, noise: Noise, size: int) -> Tensor:
        """Indices, uniformly."""
        raise NotImplementedError

    def at(self, column: Tensor, index: Tensor) -> Tensor:
        raise NotImplementedError

    def rows(self, index: Tensor) -> Tensor:
        raise NotImplementedError

    def extra(self, name: str, index: Tensor) -> Tensor | None:
        """A column beside the packed ones, if this store has it."""
        raise NotImplementedError

    def sample(self, noise: Noise, size: int) -> Tensor:
        return self.rows(self.pick(noise, size))

    def window(self, index: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """`[seed, row, step]`: the indices from each row on, and which continue its episode with no gap."""
        steps = torch.arange(length, device=index.device)
        indices = (index.unsqueeze(-1) + steps * self.stride) % self.size
        places = self.at(self.place, indices)
        return indices, (places != places[..., :1] + steps).cumsum(-1) == 0


class SharedRows(Store):
    """A dataset's rows, stored once. Each seed draws from those that its list names."""

    def __init__(
        self,
        table: Tensor,
        rows: Sequence[np.ndarray],
        place: np.ndarray | None = None,
        extras: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        device = table.device
        self.table, self.size = table, len(table)
        self.count = torch.tensor([[len(own)] for own in rows], device=device)
        if all(np.array_equal(own, rows[0]) for own in rows):
            rows = rows[:1]
        index = np.zeros((len(rows), max(map(len, rows))), np.int32)
        for slot, own in enumerate(rows):
            index[slot, : len(own)] = own
        self.index = torch.from_numpy(index).to(device)
        if place is not None:
            self.place = torch.from_numpy(place).to(device)
        self.extras = {name: torch.tensor(column, device=device) for name, column in (extras or {}).items()}

    def pick(self, noise: Noise, size: int) -> Tensor:
        return self.index.expand(noise.seeds, -1).gather(1, noise.integers(self.count, size)).long()

    def at(self, column: Tensor, index: Tensor) -> Tensor:
        return column[index]

    def rows(self, index: Tensor) -> Tensor:
        return self.table[index]

    def extra(self, name: str, index: Tensor) -> Tensor | None:
        return self.extras[name][index] if name in self.extras else None


class Ring(Store, nn.Module):
    """Each seed's own rows. Once full, new rows replace the oldest, except the `kept` of the first add."""

    table: Tensor
    written: Tensor
    recent: Tensor
    """Only this many of the latest rows are picked."""
    kept = 0

    def __init__(self, seeds: int, capacity: int, width: int, device: torch.device) -> None:
        super().__init__()
        self.size = capacity
        self.register_buffer("table", torch.zeros(seeds, capacity, width, device=device))
        self.register_buffer("place", torch.full((seeds, capacity), NOWHERE, device=device))
        self.register_buffer("written", torch.zeros(seeds, 1, dtype=torch.int64, device=device))
        self.register_buffer("recent", torch.full((seeds, 1), capacity, device=device))

    def add(self, slot: int, rows: Tensor, place: Tensor | None = None) -> np.ndarray:
        """Store `rows`, and return their indices: with too many, those of the last of them."""
        start = int(self.written[slot])
        indices = self._indices(start, start + len(rows))
        skipped = len(rows) - len(indices)
        self.table[slot, torch.from_numpy(indices)] = rows[skipped:]
        if place is not None:
            self.place[slot, torch.from_numpy(indices)] = place[skipped:]
        self.written[slot] += len(rows)
        return indices

    def oldest_first(self, slot: int) -> np.ndarray:
        written = int(self.written[slot])
        return np.r_[np.arange(min(written, self.kept)), self._indices(self.kept, written)]

    def pick(self, noise: Noise, size: int) -> Tensor:
        count = torch.minimum(self.written, self.recent)
        return (self.written - count + noise.integers(count, size)) % self.size

    def at(self, column: Tensor, index: Tensor) -> Tensor:
        seeds = torch.arange(len(index), device=index.device)
        return column[seeds.view(-1, *[1] * (index.ndim - 1)), index]

    def rows(self, index: Tensor) -> Tensor:
        return self.at(self.table, index)

    def extra(self, name: str, index: Tensor) -> Tensor | None:
        return None

    def _indices(self, start: int, stop: int) -> np.ndarray:
        if stop <= self.kept:
            return np.arange(start, stop)
        cycle = self.size - self.kept
        return self.kept + (np.arange(max(start, stop - cycle), stop) - self.kept) % cycle
