"""Dict and tuple observations as flat vectors. Datasets, environments and policies share this one order."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from offbench.errors import InputError

Layout = tuple[tuple[str, int], ...]
"""Each key, with a slash between nested ones, and its number of columns."""


def natural_order(name: Any) -> list[Any]:
    """A sort key that puts x2 before x10."""
    return [
        int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]{1,18})", str(name)))
    ]


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What nested mappings and tuples hold, in the natural order of their keys, whatever order they have."""
    if isinstance(value, tuple):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        yield path, value
        return
    for key in sorted(value, key=natural_order):
        name = str(key).removeprefix("_index_")  # Minari's HDF5 names the parts of a tuple so.
        yield from leaves(value[key], f"{path}/{name}" if path else name)


def flatten_observation(observation: Any, layout: Layout | None) -> Any:
    """One structured observation, or rows of them, as flat columns. A flat one is returned as it is."""
    if layout is None or not isinstance(observation, Mapping | tuple):
        return observation
    parts = {key: np.asarray(part, np.float32) for key, part in leaves(observation)}
    if any(key not in parts or parts[key].size % width for key, width in layout):
        raise InputError(f"The observation does not fit. Give these keys, with these widths: {dict(layout)}.")
    flat = np.concatenate([parts[key].reshape(-1, width) for key, width in layout], 1)
    is_single = len(flat) == 1 and all(parts[key].ndim < 2 for key, _ in layout)
    return flat[0] if is_single else flat
