import numpy as np
import pytest
import torch
from scipy import stats

from offbench.nets.noise import Stream


def test_a_draw_depends_on_its_seed_stream_and_step_alone():
    alone = Stream([7], "a").at(3).normal(5)
    assert torch.equal(Stream([1, 7], "a").at(torch.tensor(3)).normal(5)[1:], alone)
    for other in (Stream([8], "a").at(3), Stream([7], "b").at(3), Stream([7], "a").at(4)):
        assert not torch.isin(other.normal(5), alone).any()


def test_distributions():
    noise = Stream([0], "test").at(0)
    assert stats.kstest(noise.uniform(100_000)[0], "uniform").pvalue > 0.001
    assert stats.kstest(noise.normal(100_000)[0], "norm").pvalue > 0.001
    assert stats.chisquare(noise.integers(1000, 100_000)[0].bincount(minlength=1000)).pvalue > 0.001


def test_neighbouring_seeds_steps_draws_and_positions_are_uncorrelated():
    stream = Stream([0, 1], "test")
    draws = np.array([[noise.uniform(4), noise.uniform(4)] for noise in map(stream.at, range(3001))])
    flat = draws.reshape(3001, -1)
    correlations = np.corrcoef(np.hstack([flat[1:], flat[:-1]]).T)
    assert correlations == pytest.approx(np.eye(32), abs=4.5 / 3000**0.5)


def test_each_seed_has_its_own_limit():
    picks = Stream([0, 1, 2], "test").at(0).integers(torch.tensor([[0], [3], [50]]), 2000)
    assert picks.amax(1).tolist() == [0, 2, 49]


def test_masks_have_their_share_and_are_independent():
    stream = Stream([0, 1], "test")
    noise = stream.at(0)
    masks = torch.cat(
        [noise.mask(0.9, 100_000), noise.mask(0.9, 100_000), stream.at(1).mask(0.9, 100_000)]
    ).float()
    assert masks.mean(1).tolist() == pytest.approx([0.9] * 6, abs=0.005)
    assert (torch.cat([masks, masks[:1].roll(1)]).corrcoef() - torch.eye(7)).abs().max() < 0.015
