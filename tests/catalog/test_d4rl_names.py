import csv
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import offbench
from offbench import InputError
from offbench.catalog import d4rl
from tests.samples import write_hdf5

NAME, FILE = "hopper-medium-replay-v2", "hopper_medium_replay-v2.hdf5"
ARRAYS = {
    "observations": np.zeros((4, 11)),
    "actions": np.zeros((4, 3)),
    "rewards": np.ones(4),
    "terminals": [0, 0, 0, 1],
    "timeouts": np.zeros(4),
}


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    file = write_hdf5(tmp_path / "host/gym_mujoco_v2" / FILE, ARRAYS)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OFFBENCH_D4RL_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(d4rl.SHA256, NAME, hashlib.sha256(file.read_bytes()).hexdigest())
        yield file
        server.shutdown()


def test_a_download_is_checked_and_then_cached(hosted):
    data = offbench.load_dataset(NAME)
    assert (data.origin.name, data.task.env_id, data.notes) == (NAME, "Hopper-v4", ())
    hosted.unlink()
    assert offbench.load_dataset(NAME).fingerprint == data.fingerprint


def test_a_download_with_the_wrong_checksum_leaves_nothing(hosted, tmp_path):
    hosted.write_text("<html>")
    with pytest.raises(InputError, match="published checksum"):
        offbench.load_dataset(NAME)
    assert list((tmp_path / "d4rl").iterdir()) == []


def test_a_failed_download_says_where_to_put_the_file(hosted):
    hosted.unlink()
    with pytest.raises(InputError, match=f"http://127.0.0.1.*404.*save it as .*d4rl/{FILE}"):
        offbench.load_dataset(NAME)


def test_a_cached_file_that_is_not_the_original_is_used_with_a_warning(tmp_path):
    write_hdf5(tmp_path / "d4rl" / FILE, ARRAYS)
    assert "published checksum" in offbench.load_dataset(NAME).notes[0]


def test_names_are_exact():
    with pytest.raises(InputError, match="Did you mean 'hopper-medium-v2'"):
        offbench.load_dataset("hopper-medum-v2")


def test_paths_and_references_are_the_published_ones(public_data):
    with (public_data / "scores/d4rl_reference_scores.csv").open() as file:
        published = {line["dataset"]: line for line in csv.DictReader(file)}
    assert len(d4rl.TASKS) == 18
    for name, task in d4rl.TASKS.items():
        assert task.reference_returns == (
            float(published[name]["ref_min"]),
            float(published[name]["ref_max"]),
        )
        assert published[name]["url_file"] == f"gym_mujoco_v2/{d4rl.cached_path(name).name}"
