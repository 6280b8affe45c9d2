"""The episodes of highest undiscounted return; by transition, the rows of highest reward."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from offbench.distillation.request import Request
from offbench.errors import InputError
from offbench.settings import share_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    ratio_of: Literal["rows", "episodes"] = "rows"
    """`episodes` is the published "10% BC": that share of the episodes, however many rows they have."""


def select(request: Request, settings: Settings) -> np.ndarray:
    dataset, budget = request.dataset, request.budget
    dataset.require_rewards("best")
    scores = dataset.episode_returns if request.unit == "episode" else dataset.rewards
    if request.unit == "episode" and (dataset.is_stub & (scores < 0) & (scores > np.median(scores))).any():
        log.warning("An episode that was cut off early ranks high, since it had less time to lose reward.")
    if settings.ratio_of == "rows":
        return request.keep_highest(scores)
    if budget.ratio is None or request.unit != "episode":
        raise InputError("ratio_of=episodes counts whole episodes. Use it with --ratio and --unit episode.")
    top = np.argsort(-scores, kind="stable")[: max(1, share_of(len(scores), budget.ratio))]
    return request.keep_highest(scores, max(int(dataset.episode_lengths[top].sum()), budget.min_size))
