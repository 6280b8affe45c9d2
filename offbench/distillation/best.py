import logging
from dataclasses import replace
from typing import Literal

import numpy as np

from offbench.distillation.request import Budget, Request, Unit
from offbench.errors import InputError
from offbench.settings import share_of

log = logging.getLogger(__name__)


def select(
    request: Request, unit: Unit = "episode", ratio_of: Literal["rows", "episodes"] = "rows"
) -> np.ndarray:
    """The episodes of highest undiscounted return; by transition, the rows of highest reward."""
    dataset, budget = request.dataset, request.budget
    dataset.require_rewards("best")
    if ratio_of == "rows" and unit == "transition":
        return request.keep_highest(dataset.rewards)
    scores = dataset.episode_returns
    if ratio_of == "rows":
        return keep_episodes(request, scores)
    # The published "10% BC": that share of the episodes, however many rows they have.
    if budget.ratio is None or unit != "episode":
        raise InputError("ratio_of=episodes counts whole episodes. Use it with --ratio and --unit episode.")
    top = np.argsort(-scores, kind="stable")[: max(1, share_of(len(scores), budget.ratio))]
    whole = Budget(size=int(dataset.episode_lengths[top].sum()), min_size=budget.min_size)
    return keep_episodes(replace(request, budget=whole), scores)


def keep_episodes(request: Request, scores: np.ndarray) -> np.ndarray:
    dataset, rows = request.dataset, request.keep_highest(scores)
    flattered = dataset.is_stub & (dataset.episode_returns < 0) & (scores > np.median(scores))
    if flattered.repeat(dataset.episode_lengths)[rows].any():
        log.warning("An episode that was cut off early ranks high, since it had less time to lose reward.")
    return rows
