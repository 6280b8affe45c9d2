"""Packed rows on the device, for a stack of seeds. Reading from either store is static."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from offbench.nets.lengths import any_count, any_length
from offbench.nets.noise import Noise

EPISODE_STRIDE = 2**32
"""A row's place is `episode * EPISODE_STRIDE + timestep`, so its successor's place is one more."""
NOWHERE = -2


class Store:
    """Rows by index, `[seed, ...]`. A row's successor, if it is stored at all, is `stride` further on."""

    stride = 1
    size: int
    """One more than the largest index."""
    is_real = True

    def count(self) -> Tensor:
        """`[seed, 1]`: how many rows there are to pick from."""
        raise NotImplementedError

    def nth(self, numbers: Tensor) -> Tensor:
        """The indices of those rows, by their numbers."""
        raise NotImplementedError

    def rows(self, index: Tensor) -> Tensor:
        raise NotImplementedError

    def places(self, index: Tensor) -> Tensor:
        raise NotImplementedError

    def extra(self, name: str, index: Tensor, otherwise: Tensor) -> Tensor:
        """A column beside the packed ones, where this store has it."""
        raise NotImplementedError

    def pick(self, noise: Noise, size: int) -> Tensor:
        return self.nth(noise.integers(self.count(), size))

    def sample(self, noise: Noise, size: int) -> Tensor:
        return self.rows(self.pick(noise, size))

    def window(self, index: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """`[seed, row, step]`: the indices from each row on, and which continue its episode with no gap."""
        steps = torch.arange(length, device=index.device)
        indices = (index.unsqueeze(-1) + steps * self.stride) % self.size
        places = self.places(indices)
        return indices, (places != places[..., :1] + steps).cumsum(-1) == 0


def of_each_seed(column: Tensor, index: Tensor) -> Tensor:
    seeds = torch.arange(len(index), device=index.device)
    return column[seeds.view(-1, *[1] * (index.ndim - 1)), index]


class SharedRows(Store):
    """A dataset's rows, stored once unless each seed has its own. A seed draws from those that it lists."""

    def __init__(self, columns: Mapping[str, Tensor], rows: Sequence[np.ndarray]) -> None:
        """`columns` has the packed `table`, and any `place` and extras, each `[1 or seed, row, ...]`."""
        self.columns, self.size, device = (
            columns,
            any_count(columns["table"].shape[1]),
            columns["table"].device,
        )
        for column in columns.values():
            any_length(column, 1)
        self.lengths = torch.tensor([[len(own)] for own in rows], device=device)
        if all(np.array_equal(own, rows[0]) for own in rows):
            rows = rows[:1]
        index = np.zeros((len(rows), max(map(len, rows))), np.int32)
        for slot, own in enumerate(rows):
            index[slot, : len(own)] = own
        self.index = any_length(torch.from_numpy(index).to(device), 1)

    def count(self) -> Tensor:
        return self.lengths

    def nth(self, numbers: Tensor) -> Tensor:
        return self.index.expand(len(numbers), -1).gather(1, numbers).long()

    def rows(self, index: Tensor) -> Tensor:
        return self._read("table", index)

    def places(self, index: Tensor) -> Tensor:
        return self._read("place", index)

    def extra(self, name: str, index: Tensor, otherwise: Tensor) -> Tensor:
        return self._read(name, index) if name in self.columns else otherwise

    def _read(self, name: str, index: Tensor) -> Tensor:
        column = self.columns[name]
        return column[0][index] if len(column) == 1 else of_each_seed(column, index)


class RingBuffer(Store, nn.Module):
    """Each seed's own rows. Once full, new rows replace the oldest, except the `kept` of the first add."""

    table: Tensor
    place: Tensor
    written: Tensor
    recent: Tensor
    """Only this many of the latest rows are picked."""
    kept = 0

    def __init__(
        self,
        seeds: int,
        capacity: int,
        width: int,
        device: torch.device,
        extras: Mapping[str, int] | None = None,
    ) -> None:
        """`extras` has the widths of further columns."""
        super().__init__()
        self.size, self.extras = any_count(capacity), tuple(extras or ())
        for name, columns in {"table": width, **(extras or {})}.items():
            self.register_buffer(name, any_length(torch.zeros(seeds, capacity, columns, device=device), 1))
        self.register_buffer("place", any_length(torch.full((seeds, capacity), NOWHERE, device=device), 1))
        self.register_buffer("written", torch.zeros(seeds, 1, dtype=torch.int64, device=device))
        self.register_buffer("recent", torch.full((seeds, 1), capacity, device=device))

    def add(self, slot: int, table: Tensor, place: Tensor | None = None, **extras: Tensor) -> np.ndarray:
        """Store rows, and return their indices: with too many, those of the last of them."""
        start = int(self.written[slot])
        indices = self._indices(start, start + len(table))
        for name, values in {"table": table, "place": place, **extras}.items():
            if values is not None:
                getattr(self, name)[slot, torch.from_numpy(indices)] = values[len(table) - len(indices) :]
        self.written[slot] += len(table)
        return indices

    def oldest_first(self, slot: int) -> np.ndarray:
        written = int(self.written[slot])
        return np.r_[np.arange(min(written, self.kept)), self._indices(self.kept, written)]

    def count(self) -> Tensor:
        return torch.minimum(self.written, self.recent)

    def nth(self, numbers: Tensor) -> Tensor:
        return (self.written - self.count() + numbers) % self.size

    def rows(self, index: Tensor) -> Tensor:
        return of_each_seed(self.table, index)

    def places(self, index: Tensor) -> Tensor:
        return of_each_seed(self.place, index)

    def extra(self, name: str, index: Tensor, otherwise: Tensor) -> Tensor:
        return of_each_seed(getattr(self, name), index) if name in self.extras else otherwise

    def _indices(self, start: int, stop: int) -> np.ndarray:
        if stop <= self.kept:
            return np.arange(start, stop)
        cycle = self.size - self.kept
        return self.kept + (np.arange(max(start, stop - cycle), stop) - self.kept) % cycle
