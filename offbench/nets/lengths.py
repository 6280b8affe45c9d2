"""Lengths that compiled code takes as inputs, so that it serves any number of rows and any length of run."""

from torch import Tensor
from torch.fx.experimental.sym_node import DynamicInt
from torch.utils.weak import WeakIdKeyDictionary

VARYING_AXES = WeakIdKeyDictionary()
"""The compiler is told only when it is used, since importing it takes seconds."""


def any_length(tensor: Tensor, axis: int) -> Tensor:
    VARYING_AXES[tensor] = axis
    return tensor


def any_count(count: int) -> int:
    return DynamicInt(count) if isinstance(count, int) else count  # A user's agent may give any number.
