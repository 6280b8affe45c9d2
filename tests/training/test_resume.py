import subprocess
import sys

import filelock
import pytest

import offbench
from offbench import InputError
from offbench.runs.folder import find_run_folders, open_run
from offbench.training.stack import Stack
from tests.samples import pendulum, tiny

FILES = ("policy.safetensors", "evaluations.csv", "metrics.csv", "checkpoint-40.safetensors")
OPTIONS = {"steps": 40, "seeds": [0, 1], "eval_every": 16, "eval_episodes": 1, "checkpoint_every": 9}


def train(agent="td3_bc", **options):
    return offbench.train(agent, pendulum(), **OPTIONS | {"config": tiny(agent)} | options)


@pytest.fixture
def interrupt(monkeypatch, tmp_path):
    def stop(agent="td3_bc", at=24, **options):
        log_metrics = Stack._log_metrics

        def log_or_stop(self, step, metrics):
            log_metrics(self, step, metrics)
            if step == at:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Stack, "_log_metrics", log_or_stop)
            with pytest.raises(KeyboardInterrupt):
                train(agent, **options)
        return find_run_folders(tmp_path / "results")

    return stop


def assert_same_as_undisturbed(runs, agent="td3_bc"):
    undisturbed = train(agent, out="undisturbed")
    for run in runs:
        for file in FILES:
            assert (run.path / file).read_bytes() == (undisturbed[run.seed].path / file).read_bytes(), file


@pytest.mark.parametrize("agent", ["td3_bc", "iql", "mopo"])
def test_an_interrupted_run_ends_with_the_same_bytes(interrupt, agent):
    assert [open_run(folder).status for folder in interrupt(agent)] == ["interrupted"] * 2
    runs = train(agent)
    assert [run.record.resumed_from for run in runs] == [[18], [18]]
    assert_same_as_undisturbed(runs, agent)


def test_a_kill_between_two_seeds_checkpoints():
    offbench.save_dataset(pendulum(), "data.hdf5")
    script = f"""
import os, offbench
from offbench.training import checkpoints
save = checkpoints.save_tensors
checkpoints.save_tensors = lambda path, tensors, step: (
    os.kill(os.getpid(), 9) if (path.parent.name, step) == ("seed-1", 27) else save(path, tensors, step)
)
offbench.train("mopo", "data.hdf5", config={tiny("mopo")}, **{OPTIONS})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert offbench.report().loc[0, "unfinished"] == 2
    runs = train("mopo")
    assert runs[0].record.resumed_from == [18]
    assert_same_as_undisturbed(runs, "mopo")


def test_a_damaged_checkpoint_falls_back_to_the_one_before(interrupt):
    (interrupt()[1] / "checkpoint-18.safetensors").write_bytes(b"cut")
    runs = train()
    assert runs[0].record.resumed_from == [9]
    assert_same_as_undisturbed(runs)


@pytest.mark.parametrize("agent", ["td3_bc", "mopo"])
def test_one_seed_resumes_in_its_recorded_slot(interrupt, agent):
    interrupt(agent)
    runs = train(agent, seeds=[1])
    assert runs[0].record.stack == (0, 1)
    assert_same_as_undisturbed(runs, agent)


def test_done_seeds_are_skipped_and_a_changed_setting_is_another_run():
    (first,) = train(seeds=[0])
    written = (first.path / "run.json").read_bytes()
    again, added = train()
    (other,) = train(seeds=[0], config=tiny("td3_bc", alpha=1))
    assert (again.path, added.record.stack) == (first.path, (1,))
    assert other.path.parent != first.path.parent
    assert (first.path / "run.json").read_bytes() == written


def test_a_run_that_another_process_holds_is_not_trained_twice(interrupt):
    with filelock.FileLock(interrupt()[0] / ".lock"), pytest.raises(InputError, match="Another process"):
        train()


def test_a_seed_that_went_ahead_alone_loses_nothing_when_the_other_joins(interrupt):
    ahead = interrupt()[1]
    interrupt(seeds=[1], at=40)
    assert sorted(path.name for path in ahead.glob("checkpoint-*")) == [
        "checkpoint-27.safetensors",
        "checkpoint-36.safetensors",
    ]
    runs = train()
    assert [run.record.resumed_from for run in runs] == [[18], [18, 36]]
    assert_same_as_undisturbed(runs)
