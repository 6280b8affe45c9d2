"""A run records its command and its commit."""

import shlex
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbench
from offbench.runs.git import GitState, read_git_state
from tests.samples import pendulum, run_config, tiny


def quiet(event):
    pass


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def commit(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert read_git_state() is None
    git("init")
    Path("agent.py").write_text("one")
    git("add", ".")
    git("commit", "-m", "First")
    return git("rev-parse", "HEAD").strip()


def test_a_run_records_the_commit_and_whether_a_tracked_file_changed(commit, monkeypatch):
    (run,) = offbench.train("bc", pendulum(), steps=1, eval_episodes=0, config=tiny("bc"))
    assert run.record.git == read_git_state() == GitState(commit, modified=False)
    Path("agent.py").write_text("two")
    assert read_git_state() == GitState(commit, modified=True)
    monkeypatch.setenv("PATH", "")
    assert read_git_state() is None


def test_nothing_that_a_repository_names_is_run(commit):
    for name in ("monitor", "clean", ".git/hooks/post-index-change"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"#!/bin/sh\ntouch ran-{Path(name).name}\n")
        Path(name).chmod(0o755)
    Path(".gitattributes").write_text("*.py filter=a=b\n")
    git("config", "core.fsmonitor", "./monitor")
    git("config", "filter.a=b.clean", "./clean")
    Path("agent.py").write_text("two")  # Of the same size, so git has to read it.
    assert read_git_state() == GitState(commit, modified=True)
    assert list(Path().glob("ran-*")) == []
    git("status")
    assert {"ran-monitor", "ran-clean"} <= {path.name for path in Path().glob("ran-*")}


def test_the_command_of_a_call_finds_that_run(cli):
    rows = np.random.default_rng(0).normal(size=(40, 4))
    pd.DataFrame(rows, columns=["a", "b", "push", "gain"]).to_csv("it's a log.csv", index=False)
    columns = {"observations": ["a", "b"], "actions": "push", "rewards": "gain"}
    data = offbench.load_dataset(Path("it's a log.csv"), columns=columns, time_limit=10, discrete=False)
    options = {"config": tiny("mopo"), "callbacks": [quiet], "action_bounds": (-3, 3), "presets": False}
    runs = offbench.train("mopo", data, steps=2, seeds=[3, 1], holdout=0.25, out="my runs", **options)
    program, *words = shlex.split(runs[0].record.command)
    assert (program, words[:3]) == ("offbench", ["train", "mopo", "it's a log.csv"])
    again = cli("", *words)
    assert "Already done: seeds 3, 1" in again.stderr
    assert again.stdout.splitlines() == [f"{run.path}  done" for run in runs]


def test_what_only_python_can_give_has_no_command():
    offbench.save_dataset(pendulum(), "data.hdf5")
    assert run_config("bc", "data.hdf5", steps=5).arguments == ("bc", "data.hdf5", "--steps", "5")
    assert run_config("bc", offbench.load_dataset("data.hdf5").select(np.arange(50))).arguments is None
    assert run_config("bc", "data.hdf5", callbacks=[lambda event: None]).arguments is None
    assert run_config("bc", "data.hdf5", callbacks=[partial(quiet)]).arguments is None
