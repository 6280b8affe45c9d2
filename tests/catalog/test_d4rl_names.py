import csv

import numpy as np
import pytest

import offbench
from offbench import InputError
from offbench.catalog.d4rl.checksums import SHA256
from offbench.catalog.d4rl.loading import ENTRIES, cached_path
from offbench.data.summary import summarize
from tests.samples import write_hdf5, zeros


def load(name, rows=4, **changes):
    task = ENTRIES[name].task
    arrays = zeros(task.observation_dim, task.action_dim, rows) | changes
    write_hdf5(cached_path(name), {key: array for key, array in arrays.items() if array is not None})
    return offbench.load_dataset(name)


def test_paths_and_references_are_the_published_ones(public_data):
    with (public_data / "scores/d4rl_reference_scores.csv").open() as file:
        published = {
            line["dataset"]: (line["url_file"], (float(line["ref_min"]), float(line["ref_max"])))
            for line in csv.DictReader(file)
        }
    assert {name: (entry.path, entry.task.reference_returns) for name, entry in ENTRIES.items()} == published


def test_every_name_loads_with_its_task():
    assert len(ENTRIES) == 148
    assert set(SHA256) <= {cached_path(name).name for name in ENTRIES}
    for name, entry in ENTRIES.items():
        data = load(name)
        assert (data.origin.name, data.task, data.task.d4rl_name) == (name, entry.task, name)


def test_names_are_exact():
    with pytest.raises(InputError, match="Did you mean 'hopper-medium-v2'"):
        offbench.load_dataset("hopper-medum-v2")


def test_antmaze_runs_of_terminals_and_unflagged_resets():
    observations = np.zeros((8, 29))
    observations[:, 0] = [7, 7.4, 7.8, 8.1, 8.2, 0, 0.3, 0.5]
    flags = np.array([0, 0, 1, 1, 1, 0, 0, 0.0])
    data = load(
        "antmaze-umaze-v0",
        8,
        observations=observations,
        rewards=flags - 1,
        terminals=flags,
        timeouts=np.zeros(8),
    )
    assert data.episode_lengths.tolist() == [5, 3]
    assert data.has_next_observation.tolist() == [1, 1, 1, 1, 0, 1, 1, 0]
    assert data.terminated.sum() == 3
    assert data.mean_score is None


def test_kitchen_has_an_infos_array_and_no_timeouts_to_infer():
    data = load(
        "kitchen-mixed-v0",
        600,
        timeouts=None,
        infos=np.zeros(600, int),
        terminals=np.arange(600) % 300 == 299,
    )
    assert (data.episode_lengths.tolist(), data.terminated.sum()) == ([300, 300], 2)
    assert not any("--time-limit" in note for note in data.notes)


@pytest.mark.parametrize(
    ("name", "warning", "scored"),
    [
        ("maze2d-umaze-v1", "segments", False),
        ("kitchen-partial-v0", "number of tasks done so far", False),
        ("door-human-v1", "outlast the time limit", False),
        ("hopper-medium-expert-v0", "medium-replay ones", True),
        ("hopper-expert-v1", "too low", True),
        ("walker2d-medium-v0", "only with v0", True),
    ],
)
def test_quirks_are_warned_of_and_survive_distilling(name, warning, scored):
    offbench.save_dataset(offbench.distill(load(name), "best", ratio=1), "subset.hdf5")
    facts = summarize(offbench.load_dataset("subset.hdf5"))
    assert any(warning in each for each in facts["warnings"])
    assert (facts["score_mean"] is not None) == scored
