import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import offbench
from offbench import Dataset, InputError
from offbench.data.episodes import episode_starts
from tests.data.writers import WRITERS, frame
from tests.samples import pendulum

NUMBERS = st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False)


@st.composite
def datasets(draw, stored_next=None):
    lengths = draw(st.lists(st.integers(1, 4), min_size=1, max_size=12))
    rows, width = sum(lengths), draw(st.sampled_from([1, 2, 11]))
    states = draw(arrays(np.float32, (rows + len(lengths), width), elements=NUMBERS))
    place = np.arange(rows) + np.repeat(np.arange(len(lengths)), lengths)
    last = np.isin(np.arange(rows), np.cumsum(lengths) - 1)
    fell = last & draw(arrays(bool, rows))
    if draw(st.booleans()):
        actions = draw(arrays(int, rows, elements=st.integers(0, 3)))
        actions[0] = 0
    else:
        actions = draw(arrays(np.float32, (rows, draw(st.integers(1, 2))), elements=NUMBERS))
    return Dataset.from_arrays(
        states[place],
        actions,
        draw(arrays(np.float32, rows, elements=NUMBERS)),
        next_observations=states[place + 1]
        if (draw(st.booleans()) if stored_next is None else stored_next)
        else None,
        terminals=fell,
        timeouts=last & ~fell,
    )


def assert_survives(data, write, name):
    with tempfile.TemporaryDirectory() as folder:
        write(data, Path(folder) / name)
        loaded = offbench.load_dataset(Path(folder) / name)
    assert (loaded.fingerprint, loaded.discrete) == (data.fingerprint, data.discrete)


@pytest.mark.parametrize("name", WRITERS)
@given(st.data())
@settings(max_examples=20)
def test_every_reader_gives_back_the_same_rows(name, draw):
    data = draw.draw(datasets(stored_next=False if name.endswith(".h5") else None))
    assert_survives(data, WRITERS[name], name)


@given(datasets())
def test_a_dataframe_in_any_order_gives_the_same_rows(data):
    assert Dataset.from_dataframe(frame(data).sample(frac=1, random_state=0)).fingerprint == data.fingerprint


@given(datasets())
@settings(max_examples=25)
def test_each_writer_keeps_every_row_or_refuses(data):
    assert_survives(data, offbench.save_dataset, "ours.hdf5")
    write = lambda data, path: offbench.save_dataset(data, path, "minari")  # noqa: E731
    if data.has_next_observation.all():
        assert_survives(data, write, "set-v0")
    else:
        with pytest.raises(InputError, match="final observation"):
            write(data, "set-v0")


@given(
    datasets(),
    st.sampled_from(["random", "best"]),
    st.sampled_from(["transition", "episode"]),
    st.floats(0.01, 1),
)
def test_no_subset_has_a_false_successor(data, method, unit, ratio):
    subset = offbench.distill(data, method, unit=unit, ratio=ratio)
    is_last = np.isin(subset.source_row + 1, [*episode_starts(data.episode), len(data)])
    assert_array_equal(subset.next_observations[~is_last], data.observations[subset.source_row[~is_last] + 1])
    assert_array_equal(subset.has_next_observation, ~is_last | data.has_next_observation.all())
    assert_array_equal(subset.has_next_action, ~is_last)


def test_single_transitions_do_not_fit_minari():
    with pytest.raises(InputError, match="gaps in its episodes"):
        offbench.save_dataset(offbench.distill(pendulum(), "random", ratio=0.5), "set-v0", "minari")


def test_arrays_are_copied_and_the_callers_stay_writable():
    observations = np.zeros((2, 1), np.float32)
    data = Dataset.from_arrays(
        {"b": observations, "a": observations + 1}, observations, [0, 0], timeouts=[0, 1]
    )
    observations[0] = 9
    assert (data.observations.tolist(), data.actions.max()) == ([[1, 0], [1, 0]], 0)
