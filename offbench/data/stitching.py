"""Joining formats that store one episode at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from offbench.errors import InputError
from offbench.tasks.layout import leaves


def stitch(episodes: Iterable[Mapping[str, Any]], source: str) -> dict[str, Any]:
    """Each field's episodes end to end. Structured observations keep their keys."""
    parts: dict[tuple[str, str], list[np.ndarray]] = {}
    first = None
    for number, episode in enumerate(episodes):
        own = {(field, key): array for field, value in episode.items() for key, array in leaves(value)}
        shapes = {place: array.shape[1:] for place, array in own.items()}
        first = first or shapes
        if shapes != first:
            raise InputError(
                f"{source}: episode {number} differs from the first in its fields or their widths. Keep one "
                "environment to a dataset."
            )
        for place, array in own.items():
            parts.setdefault(place, []).append(array)
    if not parts:
        raise InputError(f"{source} has no episodes. Give a dataset with at least one.")
    fields: dict[str, Any] = {}
    for field, key in list(parts):
        joined = np.concatenate(parts.pop((field, key)))
        fields[field] = fields.get(field, {}) | {key: joined} if key else joined
    return fields


def rows_of(value: Any, rows: slice) -> Any:
    """Those rows of an array, or of each array of a structured observation."""
    parts = {key: array[rows] for key, array in leaves(value)}
    return parts.get("", parts)
