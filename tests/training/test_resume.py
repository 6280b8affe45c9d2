import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import filelock
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import offbench
from offbench import stopping
from offbench.dynamics.checkpoint import FitCheckpoint
from offbench.runs.folder import find_run_folders, open_run
from offbench.training.trainer import Trainer
from tests.samples import pendulum, tiny

FILES = ("policy.safetensors", "evaluations.csv", "metrics.csv", "checkpoint-40.safetensors")
OPTIONS = {"steps": 40, "seeds": [0, 1], "eval_every": 16, "eval_episodes": 1, "checkpoint_every": 9}


def train(agent="td3_bc", **options):
    return offbench.train(agent, pendulum(), **OPTIONS | {"config": tiny(agent)} | options)


@pytest.fixture
def interrupt(monkeypatch, tmp_path):
    def stop(agent="td3_bc", at=24, **options):
        log_metrics = Trainer._log_metrics

        def log_or_stop(self, step):
            log_metrics(self, step)
            if step == at:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "_log_metrics", log_or_stop)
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
from offbench.training import trainer
publish = trainer.publish_checkpoint
trainer.publish_checkpoint = lambda folder, step: (
    os.kill(os.getpid(), 9) if (folder.name, step) == ("seed-1", 27) else publish(folder, step)
)
offbench.train("mopo", "data.hdf5", config={tiny("mopo")}, **{OPTIONS})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert offbench.report().loc[0, "unfinished"] == 2
    runs = train("mopo")
    assert runs[0].record.resumed_from == [18]
    assert_same_as_undisturbed(runs, "mopo")


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[:-9], lambda whole: whole[:-900] + b"\x01" * 64 + whole[-836:]],
    ids=["cut", "overwritten"],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(interrupt, damage):
    checkpoint = interrupt()[1] / "checkpoint-18.safetensors"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    runs = train()
    assert runs[0].record.resumed_from == [9]
    assert_same_as_undisturbed(runs)


def test_a_delayed_loss_is_logged_though_it_was_computed_before_the_checkpoint(interrupt):
    config = tiny("td3_bc", actor_period=3)
    interrupt(config=config)  # It goes on from 18, and logs at 20, before the actor's next turn.
    resumed, undisturbed = (train(config=config, out=out)[0] for out in ("results/runs", "undisturbed"))
    assert resumed.read_metrics() == undisturbed.read_metrics()


def test_a_seed_with_no_record_yet_takes_its_slot_in_the_others_stack(interrupt):
    shutil.rmtree(interrupt(at=4)[1])
    runs = train()
    assert runs[1].record.stack == (0, 1)
    assert_same_as_undisturbed(runs)


def test_a_dynamics_fit_goes_on_from_its_own_checkpoint(monkeypatch, tmp_path):
    config = tiny("mopo")
    config["dynamics"] |= {"max_updates": 30}
    starts, offer = [], FitCheckpoint.offer

    def offer_then_stop(self, state, updates):
        starts.append(updates)
        offer(self, state, updates)
        if len(starts) > 1 and starts[-2] == 18 and starts.count(18) == 1 == starts.count(updates):
            raise KeyboardInterrupt

    monkeypatch.setattr(FitCheckpoint, "offer", offer_then_stop)
    with pytest.raises(KeyboardInterrupt):
        train("mopo", config=config, seeds=[0])
    stopped_after = len(starts)
    (resumed,) = train("mopo", config=config, seeds=[0])
    assert starts[stopped_after] > 18
    monkeypatch.setenv("OFFBENCH_CACHE", str(tmp_path / "another cache"))
    (undisturbed,) = train("mopo", config=config, seeds=[0], out="undisturbed")
    for file in ("dynamics.safetensors", *FILES):
        assert (resumed.path / file).read_bytes() == (undisturbed.path / file).read_bytes()
    assert not list(resumed.path.glob("dynamics-*"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_at_the_next_pause(monkeypatch, cli, number, status):
    offbench.save_dataset(pendulum(), "data.hdf5")
    log_metrics = Trainer._log_metrics

    def log_and_signal(self, step):
        log_metrics(self, step)
        if step == 30:
            signal.raise_signal(number)

    line = "train iql data.hdf5 --steps 100 --eval-episodes 1 --set hidden=8"
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_log_metrics", log_and_signal)
        assert "same command again" in cli(line, status=status).stderr
    assert offbench.status()[["status", "step"]].to_numpy().tolist() == [["interrupted", 40]]
    cli(line)
    cli(f"{line} --out results/undisturbed")
    resumed, undisturbed = map(open_run, find_run_folders(Path("results")))
    assert resumed.record.resumed_from == [40]
    assert (resumed.path / FILES[0]).read_bytes() == (undisturbed.path / FILES[0]).read_bytes()


def test_a_signal_that_finds_no_pause_interrupts_after_its_grace():
    def busy():
        with stopping.deferring(grace=0.05):
            signal.raise_signal(signal.SIGINT)
            reached.append(stopping.asked.is_set())
            for _ in range(3000):
                time.sleep(0.01)
            reached.append("the end")

    reached = []
    with pytest.raises(KeyboardInterrupt):
        busy()
    assert reached == [True]
    assert not stopping.asked.is_set()


def test_a_write_that_fails_says_so_and_leaves_the_last_checkpoint(interrupt):
    folder = interrupt()[0]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, ((folder / "checkpoint-18.safetensors").stat().st_size // 2, limits[1])
    )
    try:
        with pytest.raises(OSError, match=r"Cannot write .*checkpoint-27.*Make room"):
            train()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(folder.glob("*.partial"))
    runs = train()
    assert runs[0].record.resumed_from == [18, 18]
    assert_same_as_undisturbed(runs)


@pytest.mark.parametrize(("code", "remedy"), [(errno.ENOSPC, "Make room"), (errno.EACCES, "writable")])
def test_a_disk_that_takes_nothing_more_gives_one_message(monkeypatch, cli, code, remedy):
    offbench.save_dataset(pendulum(), "data.hdf5")
    line, fsync = "train bc data.hdf5 --steps 40 --checkpoint-every 10 --eval-episodes 0", os.fsync

    def sync_or_fail(file):
        if list(Path().rglob("checkpoint-20.*")):
            raise OSError(code, os.strerror(code))
        fsync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync_or_fail)
        message = cli(line, status=1).stderr
    assert message.count("Cannot write") == 1
    assert remedy in message
    assert "resumes from step 20" in cli(line).stderr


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


def test_a_run_that_another_process_holds_is_waited_for(interrupt, caplog):
    folder = interrupt()[0]
    lock, seen = filelock.FileLock(folder / ".lock", thread_local=False), []

    def release_once_it_waits():
        while "Waiting for another process" not in caplog.text:
            time.sleep(0.01)
        seen.append(open_run(folder).status)
        lock.release()

    caplog.set_level("INFO", "offbench")
    lock.acquire()
    threading.Thread(target=release_once_it_waits, daemon=True).start()
    assert train()[0].status == "done"
    assert seen == ["interrupted"]


def test_tensorboard_shows_each_step_once_after_a_resume(interrupt):
    interrupt(tensorboard=True)
    run = train(tensorboard=True)[0]
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    shown = [(event.step, event.value) for event in events.Scalars("evaluation/return")]
    assert shown == [(each.step, pytest.approx(each.total_reward)) for each in run.read_evaluations()]
    assert [event.step for event in events.Scalars("training/critic_loss")] == list(range(4, 41, 4))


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
