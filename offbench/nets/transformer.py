"""A causal transformer of pre-norm blocks, on `[seed, sequence, token, width]`."""

import math

import torch
from torch import Tensor, nn

from offbench.nets.axes import MEMBER
from offbench.nets.building import build_network
from offbench.nets.dropout import ALL, drop
from offbench.nets.layers import LayerNorm, Linear, MLPConfig
from offbench.nets.noise import Noise


class Transformer(nn.Module):
    def __init__(
        self, noise: Noise, width: int, blocks: int, heads: int, dropout: float, style: MLPConfig
    ) -> None:
        super().__init__()
        self.first_norm, self.last_norm = (_norm(noise.seeds, width, style) for _ in range(2))
        self.blocks = nn.ModuleList(_Block(noise, width, heads, dropout, style) for _ in range(blocks))
        self.dropout = dropout

    def forward(self, tokens: Tensor, noise: Noise | None = None, wanted: slice = ALL) -> Tensor:
        """The outputs at the `wanted` tokens, whose step must divide their number. Dropout needs `noise`."""
        x = drop(self.first_norm(tokens.flatten(1, 2)), self.dropout, noise)
        for block in self.blocks:
            x = block(x, tokens.shape[2], noise, wanted if block is self.blocks[-1] else ALL)
        return self.last_norm(x).view_as(tokens[:, :, wanted])


class _Block(nn.Module):
    def __init__(self, noise: Noise, width: int, heads: int, dropout: float, style: MLPConfig) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = (_norm(noise.seeds, width, style) for _ in range(2))
        self.project, self.merge = (Linear(noise, 1, width, out, style.init) for out in (3 * width, width))
        self.own = build_network(noise, (width, 4 * width, width), 1, style) if style.own else None
        if self.own is None:
            self.widen = Linear(noise, 1, width, 4 * width, style.init)
            self.narrow = Linear(noise, 1, 4 * width, width, style.init)
        self.heads, self.dropout, self.activation = heads, dropout, style.activation

    def forward(self, x: Tensor, length: int, noise: Noise | None, wanted: slice) -> Tensor:
        attended = self.merge(self._attend(self.attention_norm(x), length, noise, wanted))
        x = x[:, wanted] + drop(attended, self.dropout, noise, wanted)
        return x + drop(self._mlp(self.mlp_norm(x)), self.dropout, noise, wanted)

    def _mlp(self, x: Tensor) -> Tensor:
        return (
            self.narrow(self.activation(self.widen(x))) if self.own is None else self.own(x).squeeze(MEMBER)
        )

    def _attend(self, x: Tensor, length: int, noise: Noise | None, wanted: slice) -> Tensor:
        projected = self.project(x).unflatten(1, (-1, length)).unflatten(3, (3, self.heads, -1))
        query, key, value = projected.transpose(2, 4).unbind(3)  # Each [seed, sequence, head, token, part].
        future = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        scores = query[..., wanted, :] @ key.mT / math.sqrt(key.shape[-1])
        attention = drop(
            scores.masked_fill(future[wanted], -math.inf).softmax(-1), self.dropout, noise, wanted
        )
        return (attention @ value).transpose(2, 3).reshape_as(x[:, wanted])


def _norm(seeds: int, width: int, style: MLPConfig) -> nn.Module:
    return LayerNorm(seeds, 1, width) if style.layer_norm else nn.Identity()
