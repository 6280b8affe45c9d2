import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import offbench
from offbench import InputError
from offbench.data.formats.native import write_native
from tests.samples import dataset, pendulum

datasets = st.builds(
    dataset,
    st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=6), min_size=1, max_size=5),
    terminal=st.lists(st.integers(0, 4)),
    stored_next=st.booleans(),
)


@given(
    datasets,
    st.sampled_from(["random", "best"]),
    st.sampled_from(["transition", "episode"]),
    st.floats(0.01, 1),
)
def test_any_subset_survives_the_file_and_misleads_no_other_reader(
    tmp_path_factory, data, method, unit, ratio
):
    subset = offbench.distill(data, method, ratio=ratio, unit=unit)
    path = tmp_path_factory.getbasetemp() / "subset.hdf5"
    write_native(subset, path)
    loaded = offbench.load_dataset(path)
    assert (loaded.fingerprint, loaded.origin) == (subset.fingerprint, subset.origin)
    known = loaded.has_next_observation
    assert_array_equal(loaded.next_observations[known], loaded.observations[known] + [0, 1])
    known = loaded.has_next_action
    assert_array_equal(loaded.next_actions[known], data.actions[loaded.source_row[known] + 1])

    with h5py.File(path) as file:
        states, terminals, timeouts = (file[key][()] for key in ("observations", "terminals", "timeouts"))
    goes_on = np.flatnonzero(~terminals & ~timeouts)
    assert_array_equal(states[goes_on + 1], states[goes_on] + [0, 1])
    assert not (terminals & timeouts).any()


def test_the_task_travels_with_the_file():
    offbench.save_dataset(pendulum(), "copy.hdf5")
    assert offbench.load_dataset("copy.hdf5").task == pendulum().task


def test_an_existing_file_is_left_alone(tmp_path):
    (tmp_path / "mine.hdf5").write_text("precious")
    with pytest.raises(InputError, match="already exists"):
        offbench.save_dataset(pendulum(), "mine.hdf5")
    assert (tmp_path / "mine.hdf5").read_text() == "precious"


def test_an_edited_subset_no_longer_passes_for_the_original():
    offbench.save_dataset(offbench.distill(pendulum(), "best", ratio=0.5), "subset.hdf5")
    with h5py.File("subset.hdf5", "r+") as file:
        file["rewards"][0] = 100
    edited = offbench.load_dataset("subset.hdf5")
    assert edited.origin.label == "subset.hdf5"
    assert "edited" in edited.notes[0]


def test_a_newer_format_is_refused_by_name():
    offbench.save_dataset(pendulum(), "new.hdf5")
    with h5py.File("new.hdf5", "r+") as file:
        file["metadata/offbench_format"][()] = 2
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        offbench.load_dataset("new.hdf5")


def test_replacing_a_stored_task_is_announced(caplog):
    offbench.save_dataset(pendulum(), "copy.hdf5")
    assert offbench.load_dataset("copy.hdf5", "local/pendulum-mixed-v0").notes == ()
    offbench.load_dataset("copy.hdf5", "Pendulum-v1")
    assert "is replaced by another" in caplog.text
