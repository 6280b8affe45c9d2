import math
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from offbench.reporting.statistics.ranking import random_regret, regret, spearman

TRUTHS = [10, 30, 50, 20, 110]


def test_spearman_is_scipys_with_ties():
    estimates, truths = np.random.default_rng(0).integers(5, size=(2, 12))
    assert spearman(estimates, truths) == pytest.approx(stats.spearmanr(estimates, truths).statistic)


def test_regret_is_a_share_of_the_true_range():
    estimates = [9, 8, 7, 6, 5]
    assert [regret(estimates, TRUTHS, k) for k in (1, 2, 4, 5, 9)] == pytest.approx([1, 0.8, 0.6, 0, 0])
    assert random_regret(TRUTHS) == pytest.approx(0.66)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_tie_is_broken_in_every_way(k):
    estimates = np.array([1, 2, 1, 1, 1])
    broken = [regret(estimates + np.array(order) / 10, TRUTHS, k) for order in permutations(range(5))]
    assert regret(estimates, TRUTHS, k) == pytest.approx(np.mean(broken))


def test_a_missing_estimate_ranks_last_and_equal_truths_cannot_be_ranked():
    assert spearman([math.nan, 1, 2], [1, 2, 3]) == pytest.approx(1)
    assert regret([1, 2, math.nan], [1, 2, 3]) == 0.5
    assert np.isnan([spearman([1, 2], [3, 3]), regret([1, 2], [3, 3]), random_regret([3, 3])]).all()
