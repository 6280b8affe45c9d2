"""The units in which data measures itself, so that a result does not depend on those it was logged in."""

import numpy as np

NEARLY_CONSTANT = 0.1
"""Rewards whose deviation is below this share of their mean."""
FLOAT32_ROUNDING = 5e-7


def reward_unit(rewards: np.ndarray) -> float:
    """Their deviation, or the size of their mean if they are nearly constant, or 1 if they are all 0."""
    size, std = abs(rewards.mean(dtype=np.float64)), rewards.std(dtype=np.float64)
    return float(std if std > NEARLY_CONSTANT * size else size or 1)


def deviations(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each column's, or 0 where it only reflects the rounding of float32 numbers as large as `sizes`."""
    std = values.std(0, dtype=np.float64)
    return np.where(std > FLOAT32_ROUNDING * sizes, std, 0)
