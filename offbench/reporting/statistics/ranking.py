"""How well estimates rank candidates whose true values are known (Fu et al., 2021).

An estimate that is NaN ranks last. Where all true values are equal, each result is NaN.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def spearman(estimates: ArrayLike, truths: ArrayLike) -> float:
    """The correlation of the ranks, where ties share their mean rank. It is NaN if all estimates tie."""
    ranks = pd.DataFrame(np.column_stack([_ranking_nan_last(estimates), truths])).rank()
    return float(ranks.corr().to_numpy()[0, 1])


def regret(estimates: ArrayLike, truths: ArrayLike, k: int = 1) -> float:
    """How far the best of the `k` highest estimated falls short of the best, as a share of best minus worst.

    Where estimates tie for the last of those places, it is the mean over the ways to break the tie.
    """
    estimated, shortfalls = _ranking_nan_last(estimates), _shortfalls(truths)
    k = min(k, len(estimated))
    threshold = np.sort(estimated)[-k]
    above, tied = shortfalls[estimated > threshold], np.sort(shortfalls[estimated == threshold])[::-1]
    draws = k - len(above)
    chances = [math.comb(worse, draws - 1) / math.comb(len(tied), draws) for worse in range(len(tied))]
    return float(np.minimum(tied, above.min(initial=1)) @ chances)


def random_regret(truths: ArrayLike) -> float:
    """The mean regret@1 of a random pick."""
    return float(_shortfalls(truths).mean())


def _ranking_nan_last(estimates: ArrayLike) -> np.ndarray:
    values = np.asarray(estimates, float)
    return np.where(np.isnan(values), -np.inf, values)


def _shortfalls(truths: ArrayLike) -> np.ndarray:
    values = np.asarray(truths, float)
    return np.asarray((values.max() - values) / (np.ptp(values) or np.nan))
