"""Every release opens, and resumes, what earlier ones stored."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

import offbench
from offbench.data.formats import native
from offbench.nets import tensor_files
from offbench.runs import record
from offbench.runs.folder import open_run
from tests.stored.make import PROBE, RUNS

VERSIONS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def expected(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def test_the_current_versions_have_an_example():
    newest = max(module.FORMAT_VERSION for module in (native, tensor_files, record))
    assert [path.name for path in VERSIONS] == [f"format-{number + 1}" for number in range(newest)]


def test_the_dataset_opens_whole(expected):
    data = offbench.load_dataset("dataset.hdf5")
    assert (data.fingerprint, data.origin.label) == (
        expected["fingerprint"],
        "local/pendulum-mixed-v0 [random 6%]",
    )
    assert data.rewards.sum() == pytest.approx(expected["reward_sum"])
    assert (data.task.env_id, len(data.outcomes.rewards)) == ("Pendulum-v1", 200)


def test_the_finished_run_reports_and_acts(expected):
    (folder,) = Path("runs").glob("*/td3_bc-*")
    assert offbench.report(folder).loc[0, "score_mean"] == pytest.approx(expected["score"])
    assert offbench.load_policy(folder)(PROBE).tolist() == pytest.approx(expected["action"], abs=1e-6)


def test_the_same_commands_find_their_runs_and_go_on(expected):
    runs = [offbench.train(agent, "dataset.hdf5", out="runs", **RUNS[agent])[0] for agent in RUNS]
    assert [(run.status, run.record.resumed_from) for run in runs] == [
        ("done", []),
        ("done", [2]),
        ("done", [4]),
    ]
    assert len(list(Path("runs").rglob("run.json"))) == len(RUNS)


def test_a_newer_dataset_is_refused_by_name(expected):
    with h5py.File("dataset.hdf5", "r+") as file:
        file[native.VERSION_KEY][()] = 99
    with pytest.raises(offbench.InputError, match=r"dataset\.hdf5 has dataset format 99.*Upgrade"):
        offbench.load_dataset("dataset.hdf5")


@pytest.mark.parametrize("name", ["run.json", "checkpoint-2.safetensors"])
def test_a_newer_run_is_refused_by_name_and_left_alone(expected, name):
    (file,) = Path("runs").glob(f"*/mopo-*/seed-0/{name}")
    newer = file.read_bytes().replace(b'"format": 1', b'"format": 9').replace(rb"format\":1", rb"format\":9")
    file.write_bytes(newer)
    with pytest.raises(offbench.InputError, match=f"{name} has .* format 9.*Upgrade"):
        offbench.train("mopo", "dataset.hdf5", out="runs", **RUNS["mopo"])
    assert file.read_bytes() == newer


def test_a_later_setting_or_a_reworded_caveat_keeps_a_runs_folder(expected):
    (folder,) = Path("runs").glob("*/td3_bc-*/seed-0")
    old = open_run(folder).record.experiment
    later = replace(old, config=old.config | {"new": None}, task=replace(old.task, caveat="Other words."))
    assert later.key == old.key
    assert replace(old, config=old.config | {"new": 0}).key != old.key
    assert replace(old, task=replace(old.task, time_limit=5)).key != old.key
