import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from offbench import Dataset, distill
from offbench.distillation.coverage import farthest_first
from tests.samples import independent_rows


def points_as_rows(observations, actions=None):
    actions = np.full((len(observations), 1), 0.5) if actions is None else actions
    return independent_rows(observations, actions, np.zeros(len(observations)), observations)


def gonzalez(points, count):
    picks = [cdist(points, [points.mean(0)]).argmin()]
    nearest = np.full(len(points), np.inf)
    while len(picks) < count:
        nearest = np.minimum(nearest, cdist(points, points[picks[-1:]])[:, 0])
        picks.append(nearest.argmax())
    return picks


def radius(points, picks):
    return KDTree(points[picks]).query(points)[0].max()


def test_in_one_cell_it_is_the_farthest_point_rule():
    points = np.random.default_rng(0).normal(size=(200, 4))
    assert list(farthest_first(points, 1.0)) == gonzalez(points, 200)


def test_many_cells_cover_almost_as_well_as_one():
    points = np.random.default_rng(0).normal(size=(20_000, 4))
    data = points_as_rows(points)
    exact = radius(points, gonzalez(points, 1000))
    assert radius(points, distill(data, "coverage", size=1000).source_row) < 1.2 * exact
    assert radius(points, distill(data, "random", size=1000).source_row) > 2 * exact


def test_rare_clusters_are_kept_whatever_the_units_of_their_column():
    observations, actions = np.zeros((3000, 2)), np.full((3000, 1), 0.5)
    observations[:, 0] = np.random.default_rng(0).normal(scale=1e6, size=3000)
    observations[7, 1], actions[1234] = 1e-6, 0.51
    assert {7, 1234} < set(distill(points_as_rows(observations, actions), "coverage", size=4).source_row)


@pytest.mark.parametrize("size", [3, 999])
def test_duplicates_come_last_and_still_fill_the_budget(size):
    observations = np.zeros((1000, 1))
    observations[[10, 900], 0] = 1, -1
    subset = distill(points_as_rows(observations), "coverage", size=size)
    assert (len(subset), set(subset.observations[:, 0])) == (size, {-1, 0, 1})


def test_every_choice_is_as_far_from_every_other():
    actions = np.array([0, 1, 2, 90] * 25)
    observations = np.where(actions == 90, np.linspace(0, 1, 100), 0.5)[:, None]
    data = Dataset.from_arrays(observations, actions, time_limit=10, discrete=True)
    assert set(distill(data, "coverage", size=6).actions[:, 0]) == {0, 1, 2, 90}


def test_by_episode_it_keeps_one_of_each_kind():
    kinds = np.repeat([0, 0, 0, 0, 5, 0, 0, -5, 0, 0], 4)[:, None]
    data = Dataset.from_arrays(kinds, np.full((40, 1), 0.5), np.zeros(40), time_limit=4)
    assert distill(data, "coverage", size=12, unit="episode").observations[::4, 0].tolist() == [0, 5, -5]
