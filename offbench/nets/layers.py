"""Layers and MLPs that stack seeds and ensemble members."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from offbench.nets.axes import MEMBER
from offbench.nets.dropout import Dropout, DropoutSource
from offbench.nets.initialization import Init, shapes_only, uniform
from offbench.nets.noise import Noise
from offbench.nets.products import MatrixPath, product
from offbench.plugins import Plugin


@dataclass(frozen=True)
class MLPConfig:
    """All about an MLP but its sizes."""

    init: Init = uniform()  # noqa: RUF009
    last_init: Init | None = None
    activation: Callable[[Tensor], Tensor] = torch.relu_
    dropout: float = 0.0
    layer_norm: bool = False
    """Each hidden layer has the activation, then dropout, then the norm."""
    dropout_source: DropoutSource = field(default_factory=DropoutSource)
    own: Plugin | None = None
    """A network of the user's own, which `build_network` makes in the MLP's place."""
    norm_first: bool = False
    """The norm comes before the activation instead."""


PLAIN = MLPConfig()


class _Affine(nn.Module):
    """Takes `[seed * member, row, in]`, for the first `members` of each seed."""

    weight: Tensor
    bias: Tensor

    def _first(self, members: int) -> tuple[Tensor, Tensor]:
        weight, bias = self.weight, self.bias
        if members < weight.shape[MEMBER]:
            weight, bias = weight[:, :members], bias[:, :members]
        return weight.flatten(0, MEMBER), bias.flatten(0, MEMBER)


class Linear(_Affine):
    path: MatrixPath = "blas"

    def __init__(self, noise: Noise, members: int, inputs: int, outputs: int, init: Init) -> None:
        super().__init__()
        init = shapes_only if noise.keys.is_meta else init
        self.weight, self.bias = map(nn.Parameter, init(noise, members, inputs, outputs))

    def forward(self, x: Tensor, members: int = 1) -> Tensor:
        weight, bias = self._first(members)
        return product(x, weight, self.path).add_(bias)


class LayerNorm(_Affine):
    def __init__(self, seeds: int, members: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(seeds, members, 1, width))
        self.bias = nn.Parameter(torch.zeros(seeds, members, 1, width))

    def forward(self, x: Tensor, members: int = 1) -> Tensor:
        weight, bias = self._first(members)
        return torch.addcmul(bias, layer_norm(x, x.shape[-1:]), weight)


class MLP(nn.Module):
    def __init__(
        self, noise: Noise, widths: Sequence[int], members: int = 1, style: MLPConfig = PLAIN
    ) -> None:
        super().__init__()
        *hidden, last = itertools.pairwise(widths)
        self.layers = nn.ModuleList(Linear(noise, members, *pair, style.init) for pair in hidden)
        self.layers.append(Linear(noise, members, *last, style.last_init or style.init))
        self.norms = nn.ModuleList(
            LayerNorm(noise.seeds, members, width) for _, width in hidden if style.layer_norm
        )
        self.members, self.activation, self.norm_first = members, style.activation, style.norm_first
        self._dropout = Dropout(style.dropout, style.dropout_source) if style.dropout else None

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        """From `[seed, row, in]`, or one input a member, to `[seed, member, row, out]`."""
        *hidden, last = self.layers
        members = members or self.members
        if x.ndim == 3:
            x = x.unsqueeze(MEMBER).expand(-1, members, -1, -1)
        x = x.flatten(0, MEMBER)
        for depth, layer in enumerate(hidden):
            x = layer(x, members)
            x = self.activation(self.norms[depth](x, members) if self.norms and self.norm_first else x)
            if self._dropout is not None:
                x = self._dropout(x)
            if self.norms and not self.norm_first:
                x = self.norms[depth](x, members)
        return last(x, members).unflatten(0, (-1, members))
