"""The method under study: stretches of good episodes, spread over the states that those visit."""

from dataclasses import replace

import numpy as np

from offbench.distillation.coverage import farthest_first
from offbench.distillation.features import standardized
from offbench.distillation.request import Budget, Request


def spread(
    request: Request, pool: float = 4.0, length: int = 20, farthest: bool = True, rest: float = 0.0
) -> np.ndarray:
    """Stretches of `length` rows, from the best episodes that hold `pool` times the budget.

    `rest` is the share of the budget that is drawn at random from the other episodes.
    """
    dataset, size = request.dataset, request.size
    wider = replace(request, unit="episode", budget=Budget(size=min(len(dataset), int(pool * size))))
    good = wider.keep_highest(dataset.episode_returns)
    others = int(rest * size)
    kept = [_stretches(request, good, size - others, length, farthest)]
    if others:
        kept.append(_stretches(request, np.setdiff1d(np.arange(len(dataset)), good), others, length, False))
    return np.concatenate(kept)


def _stretches(request: Request, rows: np.ndarray, size: int, length: int, farthest: bool) -> np.ndarray:
    begins = request.dataset.timestep[rows] % length == 0
    if farthest:
        starts = standardized(request.dataset.observations[rows[begins]])
        order = np.fromiter(farthest_first(starts, size / len(rows)), int)
    else:
        order = request.rng.permutation(begins.sum())
    return rows[np.argsort(np.argsort(order)[begins.cumsum() - 1], kind="stable")[:size]]
