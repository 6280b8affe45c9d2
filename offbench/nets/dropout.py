"""Dropout that draws from keyed noise."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from offbench.nets.noise import Noise

ALL = slice(0, None, 1)


def drop(x: Tensor, rate: float, noise: Noise | None, rows: slice = ALL) -> Tensor:
    """`x` has each seed's values together. With no `noise` it is left as it is.

    If `x` is only some `rows` of a larger tensor, they lose what they would have lost there.
    """
    if noise is None or not rate:
        return x
    kept = noise.mask(1 - rate, rows.step * x.numel() // noise.seeds).view(*x.shape[:-2], -1, x.shape[-1])
    return x * kept[..., rows, :] / (1 - rate)


@dataclass(eq=False)
class DropoutSource:
    """Holds noise while an update is under way. A target network has a copy, which never gets any."""

    noise: Noise | None = None

    def current(self) -> Noise | None:
        """None too in a pass that is not differentiated, such as one for a TD target."""
        return self.noise if torch.is_grad_enabled() else None


class Dropout(nn.Module):
    def __init__(self, rate: float, source: DropoutSource) -> None:
        super().__init__()
        self.rate, self.source = rate, source

    def forward(self, x: Tensor) -> Tensor:
        return drop(x, self.rate, self.source.current())
