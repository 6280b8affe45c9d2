import numpy as np
import pytest

from offbench import Dataset, InputError, distill
from offbench.distillation.advantage import episode_advantages
from tests.samples import independent_rows

LENGTH = 5


def episodes_from(starts, returns):
    rows = len(starts) * LENGTH
    return Dataset.from_arrays(
        np.repeat(starts, LENGTH, 0) + np.arange(rows)[:, None] % LENGTH,
        np.full((rows, 1), 0.5),
        np.repeat(returns, LENGTH) / LENGTH,
        timeouts=np.arange(rows) % LENGTH == LENGTH - 1,
    )


def test_where_the_start_decides_the_return_advantage_finds_skill_and_best_does_not():
    starts, is_skilled = np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) % 10 == 0
    data = episodes_from(starts, starts @ [100, -50, 0] + 5 * is_skilled)
    assert is_skilled[distill(data, "advantage", ratio=0.1).episode].all()
    assert is_skilled[distill(data, "best", ratio=0.1).episode].mean() < 0.25


def test_advantages_are_the_residuals_of_a_line_with_an_intercept():
    # The line through (0, 10), (1, 13), (2, 12), (3, 13) is 10.8 + 0.8 x.
    data = episodes_from(np.arange(4.0)[:, None], np.array([10, 13, 12, 13]))
    assert episode_advantages(data, data.episode_returns) == pytest.approx([-0.8, 1.4, -0.4, -0.2], abs=1e-5)


def test_units_constant_columns_and_copies_change_nothing():
    rng = np.random.default_rng(0)
    starts, returns = rng.normal(size=(50, 2)), rng.normal(size=50)
    odd = np.c_[starts * [1e6, 1e-4], np.full(50, 0.1), starts[:, 0] / 3]
    plain, padded = (episode_advantages(episodes_from(each, returns), returns) for each in (starts, odd))
    assert padded == pytest.approx(plain, abs=1e-4)


def test_from_one_start_advantage_is_best():
    data = episodes_from(np.ones((9, 2)), np.random.default_rng(0).normal(size=9))
    assert distill(data, "advantage", size=12).fingerprint == distill(data, "best", size=12).fingerprint


def test_a_fit_that_leaves_only_rounding_to_rank_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="explains 4 episodes exactly"):
        distill(episodes_from(rng.normal(size=(4, 3)), rng.normal(size=4)), "advantage", ratio=0.5)


def test_by_transition_it_is_the_reward_above_the_observations_own():
    observations = np.arange(20.0)[:, None]
    rewards = 10 * observations[:, 0] + (np.arange(20) == 3)
    data = independent_rows(observations, np.full((20, 1), 0.5), rewards, observations)
    assert distill(data, "advantage", size=1, unit="transition").source_row.tolist() == [3]
