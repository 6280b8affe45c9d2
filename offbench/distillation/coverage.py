"""Gonzalez's farthest-point rule for k-center (1985), within cells so that its cost is linear in the rows.

A point's distance is to the nearest pick in its own cell. That only ever overstates it, so some picks land
close together across a border, and no region is passed over.
"""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from offbench.data.episodes import episode_sums
from offbench.distillation.features import state_action_points
from offbench.distillation.request import Request

PICKS_PER_CELL = 100
LEAST_CELL = 256


def select(request: Request) -> np.ndarray:
    """A spread over standardized observations and actions: each pick is the farthest from those before."""
    dataset, size = request.dataset, request.size
    points, lengths = state_action_points(dataset), np.ones(len(dataset), np.int64)
    if request.unit == "episode":
        lengths = dataset.episode_lengths
        points = episode_sums(points, dataset.episode) / lengths[:, None]
    scores, rows = np.full(len(points), -math.inf), 0
    for index in farthest_first(points, size / len(dataset)):
        scores[index], rows = -rows, rows + lengths[index]
        if rows >= size:
            break
    return request.keep_highest(scores)


def farthest_first(points: np.ndarray, share: float) -> Iterator[int]:
    """Every point's index, in the order of picking. `share` is how many of them will be wanted."""
    cells = _cells(points, np.arange(len(points)), max(LEAST_CELL, PICKS_PER_CELL / share))
    walks = [_walk(points[cell].T.copy(), cell) for cell in cells]
    return (index for _, index in heapq.merge(*walks))


def _cells(points: np.ndarray, members: np.ndarray, most: float) -> list[np.ndarray]:
    """Halve at the median of the widest column, until each part is small enough."""
    if len(members) <= most:
        return [members]
    widest = points[members[:: 1 + len(members) // 4096]].var(0).argmax()
    halves = np.array_split(members[np.argsort(points[members, widest], kind="stable")], 2)
    return [cell for half in halves for cell in _cells(points, half, most)]


def _walk(columns: np.ndarray, names: np.ndarray) -> Iterator[tuple[float, int]]:
    """Minus each pick's squared distance, and its name. The first is the most central."""

    def distances(point: np.ndarray) -> np.ndarray:
        return np.square(columns - point[:, None]).sum(0)

    nearest, pick = np.full(len(names), np.inf, columns.dtype), distances(columns.mean(1)).argmin()
    for _ in names:
        yield -float(nearest[pick]), int(names[pick])
        np.minimum(nearest, distances(columns[:, pick]), out=nearest)
        nearest[pick] = -1  # Below its duplicates.
        pick = nearest.argmax()
