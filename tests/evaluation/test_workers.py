import os
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import psutil
import pytest

import offbench
from offbench.catalog import robots
from offbench.evaluation import workers
from offbench.runs.folder import checkpoint_steps
from offbench.training.run_logger import RunLogger
from tests.evaluation import environments
from tests.evaluation.environments import Witness, players
from tests.samples import ROOT, pendulum, tiny

OPTIONS = {"steps": 12, "seeds": [0, 1], "eval_every": 2, "eval_episodes": 3, "checkpoint_every": 2}
OPTIONS |= {"env": "Witness-v0", "keep_best": True, "progress": False}


@pytest.fixture(autouse=True)
def eager_for_workers(monkeypatch):
    monkeypatch.setattr(workers, "PLANNED_STEPS_FOR_WORKERS", 0)
    monkeypatch.syspath_prepend(ROOT)
    register(monkeypatch, Witness)


def register(monkeypatch, entry_point):
    spec = gymnasium.envs.registration.EnvSpec("Witness-v0", entry_point, max_episode_steps=20)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)


def train(monkeypatch, cores, agent="fql", out=None, **options):
    monkeypatch.setenv("OFFBENCH_CORES", str(cores))
    return offbench.train(agent, pendulum(), config=tiny(agent), out=out or str(cores), **OPTIONS | options)


def files(runs):
    paths = (path for run in runs for path in run.path.iterdir() if path.name != "run.json")
    return {(path.parent.name, path.name): path.read_bytes() for path in paths}


def live_workers():
    return [pid for pid in set(players()) - {os.getpid()} if is_alive(pid)]


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_training_goes_on_beside_workers_and_writes_the_same_files(monkeypatch):
    """fql acts with noise, and the last evaluation splits a seed's episodes between workers."""
    alone, lags = train(monkeypatch, 1), []
    assert set(players()) == {os.getpid()}
    log_evaluation = RunLogger.log_evaluation

    def noting_lag(logger, step, episodes):
        lags.append(logger.record.step - step)
        assert all(saved < step for saved in checkpoint_steps(logger.run.path))
        log_evaluation(logger, step, episodes)

    monkeypatch.setattr(RunLogger, "log_evaluation", noting_lag)
    assert files(train(monkeypatch, 3)) == files(alone)
    assert len(set(players())) > 2
    assert max(lags) > 0
    assert not live_workers()


def test_evaluating_and_collecting_in_workers_change_nothing(monkeypatch):
    (run,) = train(monkeypatch, 1, "dt", seeds=[0], steps=2)
    found = []
    for cores in "12":
        monkeypatch.setenv("OFFBENCH_CORES", cores)
        Path("resets").unlink()
        returns = offbench.evaluate(run.path, 5)["returns"]
        evaluators = set(players())
        data = offbench.collect("Witness-v0", run.path, 700, noise=0.3, progress=False)
        found.append((returns, data.fingerprint))
    assert found[0] == found[1]
    assert 1 < len(evaluators) < len(set(players()))


def test_a_built_in_dataset_is_the_same_from_workers(monkeypatch):
    monkeypatch.setattr(robots, "ROWS", 300)
    alone = robots.play("local/hopper-random-v0")
    monkeypatch.setenv("OFFBENCH_CORES", "2")
    monkeypatch.setattr(robots, "episode", None)  # Only a worker still has it.
    assert robots.play("local/hopper-random-v0").fingerprint == alone.fingerprint


@pytest.mark.parametrize("obstacle", ["lock", "global", "state"])
def test_an_environment_that_would_not_be_the_same_there_is_played_here(obstacle, monkeypatch, caplog):
    if obstacle == "lock":
        lock = threading.Lock()
        register(monkeypatch, lambda: lock and Witness())
    elif obstacle == "state":
        register(monkeypatch, environments.Counting)
    else:
        register(monkeypatch, environments.Prized)
        monkeypatch.setattr(environments, "PRIZE", 100.0)
    caplog.set_level("INFO", "offbench")
    assert files(train(monkeypatch, 2, "bc", steps=4)) == files(train(monkeypatch, 1, "bc", steps=4))
    assert caplog.text.count("Witness-v0 is played in this process") == 1


def test_a_worker_that_dies_fails_the_run_clearly_and_no_evaluation_is_lost(monkeypatch):
    Path("orders").write_text(f"die 12 {os.getpid()}")
    (run,) = train(monkeypatch, 2, "bc", seeds=[0])
    assert run.status == "failed"
    assert "A worker process died with status -9" in run.record.error
    assert not live_workers()
    assert files(train(monkeypatch, 1, "bc", "2", seeds=[0])) == files(train(monkeypatch, 1, "bc", seeds=[0]))


def test_a_kill_with_evaluations_under_way_leaves_no_worker_and_resumes_to_the_same_files(monkeypatch):
    offbench.save_dataset(pendulum(), "data.hdf5")
    options = OPTIONS | {"config": tiny("bc"), "seeds": [0]}
    script = f"""
import os, pathlib, gymnasium, offbench
from offbench.evaluation import workers
from tests.evaluation.environments import Witness
gymnasium.register("Witness-v0", Witness, max_episode_steps=20)
workers.PLANNED_STEPS_FOR_WORKERS = 0
pathlib.Path("orders").write_text(f"kill-trainer 9 {{os.getpid()}}")
offbench.train("bc", "data.hdf5", out="killed", **{options})
"""
    variables = os.environ | {"OFFBENCH_CORES": "2", "PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-c", script], env=variables).returncode == -9
    psutil.wait_procs([psutil.Process(pid) for pid in live_workers()], timeout=2)
    assert not live_workers()
    Path("orders").unlink()
    assert list(Path("killed").rglob(".checkpoint-*"))
    resumed, whole = (offbench.train("bc", "data.hdf5", out=out, **options) for out in ("killed", "whole"))
    assert files(resumed) == files(whole)
