"""Settings with one value for each slot of a stack. In a module, such a setting is a `[seed, 1]` tensor."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

Settings = TypeVar("Settings")
Value = TypeVar("Value")


def as_column(values: Sequence[float], device: torch.device | None) -> Tensor:
    return torch.tensor([[value] for value in values], dtype=torch.float32, device=device)


def stack_settings(
    shared: Settings, by_slot: Sequence[Mapping[str, float]], device: torch.device | None
) -> Settings:
    """Even equal values become a tensor. So no graph holds them, and no slot's rounding follows another's."""
    return with_values(
        shared, {key: as_column([each[key] for each in by_slot], device) for key in by_slot[0]}
    )


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """Unlike `dataclasses.replace`, this runs no `__post_init__`, which was written for numbers."""
    twin = copy.copy(settings)
    vars(twin).update(values)
    return twin


def aligned(value: Value, like: Tensor) -> Value:
    """Broadcasting starts from the last axis, so `[seed, 1]` fits only a tensor of two axes as it is."""
    return value.view(-1, *[1] * (like.ndim - 1)) if isinstance(value, Tensor) else value  # type: ignore[return-value]


def is_on(value: Tensor | float | None) -> bool:
    """For a setting that 0 or None switches off, with no branch on a tensor's values."""
    return isinstance(value, Tensor) or bool(value)
