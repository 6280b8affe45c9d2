"""Minari's `metadata.json`, read as data: the code that it names is never imported."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from offbench.errors import InputError
from offbench.tasks.task import Bounds

FILE = "metadata.json"


@dataclass(frozen=True)
class Space:
    type: str | None = None
    shape: tuple[int, ...] = ()
    low: Any = ()
    high: Any = ()
    n: Any = 1
    start: Any = 0
    subspaces: "dict[str, Space] | tuple[Space, ...] | None" = None

    def is_flat(self) -> bool:
        if self.subspaces is None:
            return len(self.shape) < 2 and self.type != "Text"
        parts = self.subspaces.values() if isinstance(self.subspaces, dict) else self.subspaces
        return all(part.is_flat() for part in parts)

    def bounds(self, dim: int) -> Bounds | None:
        if self.type == "Discrete":
            return Bounds.uniform(self.start, self.start + self.n - 1, 1)
        limits = np.array([np.ravel(self.low), np.ravel(self.high)], float)
        return (
            Bounds(*map(tuple, limits.tolist()))
            if limits.shape == (2, dim) and np.isfinite(limits).all()
            else None
        )


@dataclass(frozen=True)
class Metadata:
    dataset_id: str | None = None
    data_format: str = "hdf5"
    total_steps: int | None = None
    observation_space: Space = Space()
    action_space: Space = Space()


def read_metadata(folder: Path) -> Metadata:
    path = folder / FILE
    if not path.exists():
        return Metadata()
    try:
        # The standard parser, because Minari writes a bare Infinity. Spaces are JSON inside the JSON.
        fields = msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
        nested = {
            key: json.loads(text)
            for key, text in fields.items()
            if key.endswith(("_space", "_spec")) and text
        }
        metadata = msgspec.convert(fields | nested, Metadata)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}. Download the dataset again.") from None
    if not metadata.observation_space.is_flat():
        raise InputError(
            f"{path}: the observations hold images or text, which are not supported. Use states."
        )
    actions = metadata.action_space
    if actions.type not in (None, "Box", "Discrete") or not actions.is_flat():
        raise InputError(
            f"{path}: the actions are {actions.type} {actions.shape}. Use a flat Box or Discrete."
        )
    return metadata
