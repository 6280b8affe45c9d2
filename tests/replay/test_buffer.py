import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from offbench import InputError, ReplayBuffer, mixed_batch
from tests.samples import dataset, pendulum


def add(buffer, values, terminated=False):
    column = np.array(values, float).reshape(-1, 1).repeat(buffer.observation_dim, 1)
    buffer.add(column, np.zeros((len(column), 1)), values, column, terminated)
    return buffer


def test_statistics_ignore_unfilled_rows_and_storage_stays_raw():
    buffer = add(ReplayBuffer(1, 1, capacity=4), [2, 4])
    buffer.fit_normalizer()
    assert (buffer.scaling.obs_mean.item(), buffer.scaling.obs_std.item()) == pytest.approx((3, 1.001))
    add(buffer, [4])
    batch = buffer.all()
    assert (
        batch.obs[:, 0].tolist()
        == batch.next_obs[:, 0].tolist()
        == pytest.approx([-0.999, 0.999, 0.999], abs=1e-5)
    )
    assert set(buffer.sample_raw(50).obs[:, 0].tolist()) == {2, 4}


@given(st.integers(1, 6), st.lists(st.integers(0, 14), min_size=1, max_size=5), st.booleans())
def test_the_ring_holds_the_newest_rows_and_any_that_are_kept(room, sizes, keep):
    buffer = ReplayBuffer.from_dataset(dataset([[-3, -2, -1]]), 3 + room, keep_dataset=keep)
    added = list(range(sum(sizes)))
    for part in np.split(np.array(added), np.cumsum(sizes)[:-1]):
        add(buffer, part)
    expected = [-3, -2, -1, *added[-room:]] if keep else [-3, -2, -1, *added][-3 - room :]
    assert buffer.all().reward.tolist() == expected
    assert len(buffer) == len(expected)


def test_a_dataset_is_copied_and_its_loss_is_announced(caplog):
    data = dataset([[0, 1, 2, 3]])
    buffer = add(ReplayBuffer.from_dataset(data, capacity=4), [99])
    assert (data.rewards.tolist(), buffer.all().reward.tolist()) == ([0, 1, 2, 3], [1, 2, 3, 99])
    assert "keep_dataset" in caplog.text
    with pytest.raises(InputError, match="capacity of 3"):
        ReplayBuffer.from_dataset(data, capacity=3)


def test_a_terminal_row_does_not_bootstrap_and_a_timeout_does():
    batch = ReplayBuffer.from_dataset(dataset([[1], [1]], terminal=[0]), discount=0.9).all()
    assert (batch.reward + batch.discount * 10).tolist() == [1, 10]


def test_rows_with_no_target_are_counted_but_never_sampled():
    buffer = ReplayBuffer.from_dataset(dataset([[1, 2, 3], [4, 5]], terminal=[1], stored_next=False), 100)
    assert len(buffer) == 5
    assert set(buffer.sample(500).reward.tolist()) == set(buffer.all().reward.tolist()) == {1, 2, 4, 5}
    add(buffer, [10, 20, 30], terminated=[0, 1, 0])
    add(buffer, [40])
    returns, lengths = buffer.episode_statistics()
    assert (returns.tolist(), lengths.tolist()) == ([6, 9, 30, 70], [3, 2, 2, 2])


def test_actions_are_scaled_by_their_bounds_even_a_constant_one():
    buffer = ReplayBuffer(1, 2, 3, action_bounds=([0, 7], [10, 7]))
    for action in ([0, 7], [7.5, 7], [99, 7]):
        buffer.add([0], action, 0, [0], False)
    scaled = buffer.all().action
    assert scaled.tolist() == [[-1, 0], [0.5, 0], [1, 0]]
    assert buffer.scaling.raw_action(scaled).tolist() == [[0, 7], [7.5, 7], [10, 7]]


@pytest.mark.parametrize(("asked", "held"), [(1000, 100), (30, 30), (0.29, 145)])
def test_a_split_by_row_is_capped_disjoint_and_complete(asked, held):
    buffer = ReplayBuffer.from_dataset(dataset([range(500)]), normalize=True)
    training, validation = buffer.split(asked)
    assert len(validation) == held
    assert sorted(torch.cat([training.all().reward, validation.all().reward]).tolist()) == list(range(500))
    assert validation.scaling is buffer.scaling


def test_a_split_by_episode_keeps_episodes_whole():
    training, validation = ReplayBuffer.from_dataset(pendulum()).split(0.3, by="episode")
    assert validation.episode_statistics().lengths.tolist() == [200] * 3
    assert training.episode_statistics().lengths.tolist() == [200] * 7


@pytest.mark.parametrize(("size", "ratio", "real"), [(100, 0.29, 29), (256, 0.05, 12), (8, 0, 0), (8, 1, 8)])
def test_a_mixed_batch_has_the_exact_number_of_real_rows(size, ratio, real):
    ones, zeros = add(ReplayBuffer(1, 1, 9), [1]), add(ReplayBuffer(1, 1, 9), [0])
    ones.fit_normalizer()
    batch = mixed_batch(ones, zeros, size, ratio)
    assert batch.reward.tolist() == [1] * real + [0] * (size - real)
    assert batch.obs[:, 0].tolist() == pytest.approx([0] * real + [-1000] * (size - real))


def test_an_empty_model_buffer_gives_real_rows_unless_none_are_allowed():
    real, empty = add(ReplayBuffer(1, 1, 9), [1]), ReplayBuffer(1, 1, 9)
    assert mixed_batch(real, empty, 10, 0.05).reward.tolist() == [1] * 10
    with pytest.raises(InputError, match="no rows"):
        mixed_batch(real, empty, 10, 0)


def test_misshapen_or_broken_rows_are_refused():
    buffer = ReplayBuffer(3, 1, 9)
    with pytest.raises(InputError, match=r"obs has shape \(3, 2\)"):
        buffer.add(np.zeros((3, 2)), [0, 0], [0, 0], np.zeros((2, 3)), False)
    with pytest.raises(InputError, match="reward holds NaN"):
        buffer.add([0, 0, 0], [0], np.nan, [0, 0, 0], False)
    assert len(buffer) == 0


def test_actions_are_never_mangled_in_silence(caplog):
    ReplayBuffer(1, 1, 9).add([0], [1.7], 0, [0], False)
    assert "clip" in caplog.text
    for bounds in ((-np.inf, np.inf), (1, -1)):
        with pytest.raises(InputError, match="action bounds"):
            ReplayBuffer(1, 1, 9, action_bounds=bounds)
