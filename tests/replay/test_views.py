import math

import numpy as np
import pytest
import torch

import offbench
from offbench.data.assembly import assemble
from offbench.data.options import ReadOptions
from offbench.nets.noise import Stream
from offbench.replay.rows import Rows
from offbench.replay.scaling import action_scaling
from offbench.replay.stores import RingBuffer
from offbench.replay.views import Transitions
from offbench.tasks.task import Bounds
from tests.samples import dataset, learner_for, numbered, run_config

CPU = torch.device("cpu")


def seen(agent, data, *fields, **config):
    """What batches hold for each (episode, step) that they start from."""
    config = {"normalize": False, "unit_free": False, "batch_size": 200, "hidden": (4,)} | config
    run = run_config(agent, data, action_bounds=(-1, 1), steps=1, config=config)
    batch = learner_for(run).phases[0].sample(Stream([0], "test").at(0))[0]
    starts = batch.obs[0].view(200, -1)[:, :2].long().tolist()
    columns = [getattr(batch, field)[0].double().round(decimals=5).tolist() for field in fields]
    return {tuple(start): values for start, *values in zip(starts, *columns, strict=True)}


def test_rewards_and_returns_are_standardized_last_of_all():
    config = {"discount": 1, "reward_scale": 3, "reward_shift": 1, "standardize_rewards": True}
    found = seen("cal_ql", dataset([[1, 5]], terminal=[0]), "reward", "return_to_go", **config)
    assert found == {(0, 0): [2, 10], (0, 1): [8, 8]}


def spans(data, **config):
    return seen("iql", data, "reward", "discount", "next_obs", n_step=3, discount=0.5, **config)


def test_n_steps_stop_at_a_terminal_and_bootstrap_at_a_time_limit():
    assert spans(dataset([[1, 2, 4, 8], [16, 32]], terminal=[1])) == {
        (0, 0): [1 + 1 + 1, 0.125, [0, 3]],
        (0, 1): [2 + 2 + 2, 0.125, [0, 4]],
        (0, 2): [4 + 4, 0.25, [0, 4]],
        (0, 3): [8, 0.5, [0, 4]],
        (1, 0): [16 + 16, 0, [1, 2]],
        (1, 1): [32, 0, [1, 2]],
    }


def test_n_steps_stop_at_a_masked_row_whose_episode_goes_on():
    arrays = numbered([[-1, 0, -1]]) | {"terminals": np.array([0, 1, 0])}
    data = assemble(arrays, "masked", ReadOptions(terminals_end_episodes=False))
    assert spans(data)[0, 0][:2] == [-1, 0]


def test_n_steps_stop_at_a_gap_and_before_a_row_with_no_successor():
    with_gap = dataset([[1, 2, 4, 8]]).select(np.array([0, 1, 3]))
    assert spans(with_gap)[0, 0] == [2, 0.25, [0, 2]]
    assert spans(dataset([[1, 2, 4]], stored_next=False)) == {
        (0, 0): [2, 0.25, [0, 2]],
        (0, 1): [2, 0.5, [0, 2]],
    }


def test_each_reward_is_transformed_before_the_sum():
    assert spans(dataset([[1, 2]]), reward_scale=10, reward_shift=-5)[0, 0][0] == 5 + 15 / 2


def test_n_steps_cross_a_rings_end_but_not_its_newest_row():
    ring, steps = RingBuffer(1, 4, 5, CPU), torch.arange(6.0).view(6, 1)
    ring.add(0, Rows(steps, 0 * steps, torch.ones(6), steps + 1, torch.zeros(6)).pack(), torch.arange(6))
    view = Transitions(action_scaling(1, Bounds((-1,), (1,))), 1.0, 3, needs=["return_to_go", "next_action"])
    fields = view(ring, torch.arange(4).view(1, 4), None)
    assert fields["obs"].flatten().tolist() == [4, 5, 2, 3]
    assert fields["next_obs"].flatten().tolist() == [6, 6, 5, 6]
    assert not fields["has_next_action"].any()
    assert (fields["return_to_go"] == -math.inf).all()


def test_the_next_action_is_the_episodes_own_even_in_a_subset():
    data = dataset([[0, 0, 0, 0], [0, 0]]).select(np.array([1, 3, 4]))
    found = seen("rebrac", data, "has_next_action", "next_action")
    assert (found[0, 1], found[1, 0], found[0, 3][0]) == ([1, [0.2]], [1, [0.1]], 0)
    assert seen("rebrac", dataset([[0] * 4]), "next_action", n_step=2)[0, 0] == [[0.2]]


def test_sequences_stay_in_their_episode():
    found = seen("dt", dataset([[1, 2, 4], [8]]), "valid", "return_to_go", "timestep", context=2)
    assert found == {
        (0, 0): [[1, 1], [7, 6], [0, 1]],
        (0, 1): [[1, 1], [6, 4], [1, 2]],
        (0, 2): [[1, 0], [4, 4], [2, 2]],
        (1, 0): [[1, 0], [8, 8], [0, 0]],
    }


def test_a_subset_has_its_parents_returns_after_being_saved_and_cut_again():
    half = offbench.distill(dataset([[0, 0], [1, 2, 4], [-3]]), "best", size=4)
    offbench.save_dataset(offbench.distill(half, "best", size=2), "subset.hdf5")
    subset = offbench.load_dataset("subset.hdf5")
    assert seen("dt", subset, "return_to_go", context=1) == {(1, 0): [[7]], (1, 1): [[6]]}
    assert subset.outcomes.return_to_go(0.5, 2, 1).tolist() == [3 + 2.5 + 2.25, 5 + 4.5]
    assert seen("iql", subset, "reward", normalize_rewards=True)[1, 0] == [1000 / (7 + 3)]


def test_return_to_go_equals_a_plain_loop():
    rng = np.random.default_rng(0)
    episodes = [rng.normal(size=length) for length in (1, 37, 130, 2)]
    expected = [
        sum(0.9**k * r for k, r in enumerate(each[t:])) for each in episodes for t in range(len(each))
    ]
    assert dataset(episodes).outcomes.return_to_go(0.9) == pytest.approx(expected, abs=1e-5)


def test_a_failed_sparse_episode_goes_on_failing():
    outcomes = dataset([[0, 0], [0, 1], [0]], terminal=[2]).outcomes
    assert outcomes.return_to_go(0.5, 10, -5).tolist() == [-10, -10, -2.5, 5, -5]


def test_single_transitions_are_refused_where_episodes_are_needed():
    with pytest.raises(offbench.InputError, match="--unit episode"):
        offbench.train("dt", offbench.distill(dataset([[1] * 9]), "random", size=3), steps=1)
