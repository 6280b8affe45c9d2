"""Stores made of others: a part of a dataset's rows, its rows with weights, and two stores as one."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from offbench.nets.lengths import any_count, any_length
from offbench.nets.noise import Noise
from offbench.replay.stores import NOWHERE, SharedRows, Store, of_each_seed


class KeptRows(Store, nn.Module):
    """Up to `most` of a dataset's rows for each seed, chosen while training. No window leaves them."""

    index: Tensor
    lengths: Tensor
    is_kept: Tensor

    def __init__(self, whole: SharedRows, most: int) -> None:
        super().__init__()
        self.whole, self.size = whole, whole.size
        seeds, device = len(whole.lengths), whole.lengths.device
        self.register_buffer("index", torch.zeros(seeds, most, dtype=torch.int64, device=device))
        self.register_buffer("lengths", torch.zeros_like(whole.lengths))
        self.register_buffer("is_kept", torch.zeros(seeds, whole.size, dtype=torch.bool, device=device))
        for rows in (self.index, self.is_kept):
            any_length(rows, 1)

    def keep(self, slot: int, rows: np.ndarray) -> None:
        self.index[slot, : len(rows)], self.lengths[slot] = torch.from_numpy(rows), len(rows)
        self.is_kept[slot, rows] = True

    def count(self) -> Tensor:
        return self.lengths

    def nth(self, numbers: Tensor) -> Tensor:
        return self.index.gather(1, numbers)

    def rows(self, index: Tensor) -> Tensor:
        return self.whole.rows(index)

    def places(self, index: Tensor) -> Tensor:
        return torch.where(of_each_seed(self.is_kept, index), self.whole.places(index), NOWHERE)

    def extra(self, name: str, index: Tensor, otherwise: Tensor) -> Tensor:
        return self.whole.extra(name, index, otherwise)


class WeightedRows(SharedRows):
    """Each row has a stretch of a line of whole numbers, which unlike floats add up exactly."""

    LINE = 2**31

    def __init__(self, whole: SharedRows, log_weights: Sequence[np.ndarray]) -> None:
        """`log_weights` has each seed's, for the rows that it lists."""
        vars(self).update(vars(whole))
        is_shared = all(np.array_equal(own, log_weights[0]) for own in log_weights)
        ends = np.full((1 if is_shared else len(log_weights), whole.index.shape[1]), self.LINE)
        for line, own in zip(ends, log_weights, strict=False):
            total = np.cumsum(np.exp(own - own.max()))
            line[: len(own)] = np.rint(total / total[-1] * self.LINE)
        self.ends = torch.from_numpy(ends[0] if is_shared else ends).to(whole.index.device)
        any_length(self.ends, self.ends.ndim - 1)

    def pick(self, noise: Noise, size: int) -> Tensor:
        return self.nth(torch.searchsorted(self.ends, noise.integers(self.LINE, size), right=True))


class Pool(Store):
    """Every row of either store is as likely as any other. The second's indices follow the first's."""

    def __init__(self, first: Store, second: Store) -> None:
        self.first, self.second, self.size = first, second, any_count(first.size + second.size)

    def count(self) -> Tensor:
        return self.first.count() + self.second.count()

    def nth(self, numbers: Tensor) -> Tensor:
        beyond = numbers - self.first.count()
        later = self.first.size + self.second.nth(beyond.clamp(min=0))
        return torch.where(beyond < 0, self.first.nth(numbers * (beyond < 0)), later)

    def rows(self, index: Tensor) -> Tensor:
        return self._either(index, lambda store, own: store.rows(own))

    def places(self, index: Tensor) -> Tensor:
        return self._either(index, lambda store, own: store.places(own))

    def extra(self, name: str, index: Tensor, otherwise: Tensor) -> Tensor:
        return self._either(index, lambda store, own: store.extra(name, own, otherwise))

    def window(self, index: Tensor, length: int) -> tuple[Tensor, Tensor]:
        indices = self._either(index, lambda store, own: store.window(own, length)[0])
        valid = self._either(index, lambda store, own: store.window(own, length)[1])
        return indices + self.first.size * (index >= self.first.size).unsqueeze(-1), valid

    def _either(self, index: Tensor, read: Callable[[Store, Tensor], Tensor]) -> Tensor:
        in_first = index < self.first.size
        first, second = (
            read(self.first, index * in_first),
            read(self.second, (index - self.first.size).clamp(min=0)),
        )
        return torch.where(in_first.view(*index.shape, *[1] * (first.ndim - index.ndim)), first, second)
