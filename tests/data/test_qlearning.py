"""The compatibility option, against D4RL's own function."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import offbench
from tests.samples import numbered, write_hdf5

d4rl = pytest.importorskip("d4rl")
pytest.importorskip("d4rl.offline_env")


@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=2, max_size=30),
    st.booleans(),
    st.integers(2, 6),
)
def test_the_same_rows_as_d4rl(tmp_path_factory, flags, has_timeouts, limit):
    rng, rows = np.random.default_rng(0), len(flags)
    arrays = {key: rng.normal(size=(rows, 2)) for key in ("observations", "next_observations", "actions")}
    terminals, timeouts = np.array(flags).T
    arrays |= {"rewards": rng.normal(size=rows), "terminals": terminals} | (
        {"timeouts": timeouts} if has_timeouts else {}
    )
    theirs = d4rl.qlearning_dataset(SimpleNamespace(_max_episode_steps=limit), arrays)
    assume(len(theirs["rewards"]))
    path = write_hdf5(tmp_path_factory.getbasetemp() / "compat.hdf5", arrays)
    ours = offbench.load_dataset(path, d4rl_compat=True, time_limit=limit).to_d4rl()
    assert ours.keys() == theirs.keys()
    for key, array in theirs.items():
        assert_array_equal(ours[key], array, strict=True)


def test_d4rl_reads_a_subset_of_whole_episodes_with_true_successors():
    write_hdf5("full.hdf5", numbered([[1] * 4, [0] * 3, [2] * 5]))
    offbench.save_dataset(offbench.distill("full.hdf5", "best", size=8), "subset.hdf5")
    rows = offbench.load_dataset("subset.hdf5", d4rl_compat=True).to_d4rl()
    with h5py.File("subset.hdf5") as file:
        theirs = d4rl.qlearning_dataset(None, {key: file[key][()] for key in d4rl.offline_env.get_keys(file)})
    assert len(theirs["rewards"]) == 6
    assert_array_equal(theirs["next_observations"], theirs["observations"] + [0, 1])
    assert_array_equal(rows["observations"], theirs["observations"])


def test_runs_on_these_rows_are_told_apart(cli):
    write_hdf5("full.hdf5", numbered([[1] * 4] * 2))
    for flag in ("", "--d4rl-compat"):
        cli(f"train bc full.hdf5 --steps 1 {flag}")
    assert offbench.report()["dataset"].tolist() == ["full.hdf5", "full.hdf5 (D4RL's rows)"]
