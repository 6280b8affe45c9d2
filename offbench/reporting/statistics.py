"""The statistics of one cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float]) -> Estimate:
    """The mean over seeds with Student's t interval, which holds its coverage where a bootstrap does not."""
    if not values:
        return Estimate()
    mean = float(np.mean(values))
    if len(values) == 1:
        return Estimate(mean)
    radius = float(
        stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * np.std(values, ddof=1) / len(values) ** 0.5
    )
    return Estimate(mean, mean - radius, mean + radius)
