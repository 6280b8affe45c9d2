"""An agent's random draws, taken from one `[row, width]` tensor of standard normal numbers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.nets.noise import Noise

Shape = tuple[int, ...]


class _FromNormal(Noise):
    """Every other kind of draw is a function of `normal`."""

    def __init__(self) -> None:
        super().__init__(torch.zeros(1, 2, dtype=torch.int64))

    def fork(self) -> Noise:
        return self

    def uniform(self, *shape: int) -> Tensor:
        return ((1 + (self.normal(*shape) / math.sqrt(2)).erf()) / 2).clamp(2**-24, 1 - 2**-24)

    def mask(self, share: float, *shape: int) -> Tensor:
        return self.uniform(*shape) < share

    def integers(self, limit: Tensor | int, count: int) -> Tensor:
        return (self.uniform(count).double() * limit).long()


class DrawRecorder(_FromNormal):
    """It notes the `shapes` that are drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[Shape] = []

    def normal(self, *shape: int) -> Tensor:
        self.shapes.append(shape)
        return torch.zeros(1, *shape)


class NoiseInput(_FromNormal):
    """`shapes` are the draws for a single row. Each takes the next columns."""

    def __init__(self, columns: Tensor, shapes: Sequence[Shape]) -> None:
        super().__init__()
        self.columns, self._shapes = columns, iter(shapes)

    def normal(self, *shape: int) -> Tensor:
        single, start = next(self._shapes), self.drawn
        self.drawn = start + math.prod(single)
        draws = self.columns[:, start : self.drawn].reshape(-1, *single)
        for axis, (size, for_one_row) in enumerate(zip(shape, single, strict=True)):
            if size != for_one_row:  # This axis grows with the rows.
                return draws.movedim(0, axis).reshape(1, *shape)
        return draws[:1]  # All rows share this draw.
