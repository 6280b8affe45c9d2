"""Linear layers and MLPs that stack seeds and ensemble members."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.nets.products import MatrixPath, product

Init = Callable[[Noise, int, int, int], tuple[Tensor, Tensor]]
"""From (noise, members, inputs, outputs) to a layer's first weight and bias."""


def uniform_init(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    """PyTorch's default: uniform in ±1/√inputs."""
    weight, bias = noise.uniform(members, inputs, outputs), noise.uniform(members, 1, outputs)
    return (2 * weight - 1) / math.sqrt(inputs), (2 * bias - 1) / math.sqrt(inputs)


def truncated_normal_init(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    """A normal of deviation 1/(2√inputs), cut at two deviations, and zero biases."""
    within_two = math.erf(2 / math.sqrt(2))
    normal = math.sqrt(2) * torch.erfinv(within_two * (2 * noise.uniform(members, inputs, outputs) - 1))
    return normal / (2 * math.sqrt(inputs)), normal.new_zeros(noise.seeds, members, 1, outputs)


class Linear(nn.Module):
    path: MatrixPath = "blas"

    def __init__(self, noise: Noise, members: int, inputs: int, outputs: int, init: Init) -> None:
        super().__init__()
        self.weight, self.bias = map(nn.Parameter, init(noise, members, inputs, outputs))

    def forward(self, x: Tensor, members: int) -> Tensor:
        """From `[seed * member, row, in]` to `[seed * member, row, out]`, for the first `members`."""
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        if members < weight.shape[MEMBER]:
            weight, bias = weight[:, :members], bias[:, :members]
        return product(x, weight.flatten(0, MEMBER), self.path).add_(bias.flatten(0, MEMBER))


class MLP(nn.Module):
    def __init__(
        self,
        noise: Noise,
        widths: Sequence[int],
        members: int = 1,
        activation: Callable[[Tensor], Tensor] = torch.relu_,
        init: Init = uniform_init,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Linear(noise, members, *pair, init) for pair in itertools.pairwise(widths)
        )
        self.members, self.activation = members, activation

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        """From `[seed, row, in]`, or one input a member, to `[seed, member, row, out]`."""
        *hidden, last = self.layers
        members = members or self.members
        if x.ndim == 3:
            x = x.unsqueeze(MEMBER).expand(-1, members, -1, -1)
        x = x.flatten(0, MEMBER)
        for layer in hidden:
            x = self.activation(layer(x, members))
        return last(x, members).unflatten(0, (-1, members))
