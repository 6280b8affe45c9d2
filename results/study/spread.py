"""Quality from the episodes' returns, coverage from k-center, and stretches long enough to bootstrap along.

It is not part of offbench, since it did not pass the test that README.md describes.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from offbench.data.episodes import episode_sums
from offbench.distillation import best
from offbench.distillation.coverage import farthest_first
from offbench.distillation.features import standardized
from offbench.distillation.request import Budget, Request
from offbench.errors import InputError
from offbench.settings import Count

Multiple = Annotated[float, Meta(ge=1, description="a number of at least 1")]


def select(request: Request, pool: Multiple = 4.0, length: Count = 20) -> np.ndarray:
    """Short stretches of the best episodes, spread over the states that those visit."""
    dataset, size = request.dataset, request.size
    if not dataset.has_whole_episodes:
        raise InputError(f"spread ranks whole episodes, and {dataset.origin.label} has none. Use its parent.")
    wider = Budget(size=int(min(len(dataset), pool * size)))
    rows = best.select(replace(request, unit="episode", budget=wider))
    timestep, observations = dataset.timestep[rows], dataset.observations[rows]
    begins = timestep == 0 if request.unit == "episode" else timestep % length == 0
    stretch = begins.cumsum() - 1
    if request.unit == "episode":
        points = episode_sums(standardized(observations), stretch) / np.bincount(stretch)[:, None]
    else:
        points = standardized(observations[begins])
    rank = np.argsort(np.fromiter(farthest_first(points, size / len(rows)), np.int64))
    return np.sort(rows[np.argsort(rank[stretch], kind="stable")[:size]])
