"""A layer's first weights, `[seed, member, in, out]`, and biases."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from offbench.nets.noise import Noise

Init = Callable[[Noise, int, int, int], tuple[Tensor, Tensor]]
"""From (noise, members, inputs, outputs) to a weight and a bias."""


def uniform(limit: float | None = None, bias: float | None = None) -> Init:
    """Uniform in ±`limit`, by default PyTorch's 1/√inputs. With `bias`, the biases are that constant."""

    def init(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        drawn = noise.uniform(members, inputs, outputs), noise.uniform(members, 1, outputs)
        weight, offset = ((2 * each - 1) / (1 / limit if limit else math.sqrt(inputs)) for each in drawn)
        return weight, offset if bias is None else torch.full_like(offset, bias)

    return init


def xavier(gain: float = 1.0) -> Init:
    def init(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        return uniform(gain * math.sqrt(6 / (inputs + outputs)), bias=0)(noise, members, inputs, outputs)

    return init


def orthogonal(gain: float = 1.0) -> Init:
    def init(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        basis, triangle = torch.linalg.qr(noise.normal(members, max(inputs, outputs), min(inputs, outputs)))
        basis = gain * basis * triangle.diagonal(dim1=-2, dim2=-1).sign().unsqueeze(-2)
        return _with_zero_bias((basis if inputs >= outputs else basis.mT).contiguous())

    return init


def normal(std: float) -> Init:
    return lambda noise, *shape: _with_zero_bias(std * noise.normal(*shape))


def truncated_normal(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    """A normal of deviation 1/(2√inputs), cut at two deviations."""
    within_two = math.erf(2 / math.sqrt(2))
    drawn = math.sqrt(2) * torch.erfinv(within_two * (2 * noise.uniform(members, inputs, outputs) - 1))
    return _with_zero_bias(drawn / (2 * math.sqrt(inputs)))


def shapes_only(noise: Noise, members: int, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    """For the meta device, where drawing would be slow."""
    weight, bias = (torch.empty(noise.seeds, members, rows, outputs, device="meta") for rows in (inputs, 1))
    return weight, bias


def _with_zero_bias(weight: Tensor) -> tuple[Tensor, Tensor]:
    return weight, torch.zeros_like(weight[:, :, :1])
