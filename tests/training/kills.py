"""`make kills`: SIGKILL runs at random moments, run them again, and compare them with undisturbed ones."""

import multiprocessing
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import offbench
from offbench.nets.tensor_files import load_tensors
from offbench.runs.folder import DYNAMICS, find_run_folders, open_run
from tests.samples import pendulum, tiny

FILES = ("policy.safetensors", "evaluations.csv", "metrics.csv")
# A fork of a process that has imported torch starts at once, so that the kills land in the work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch._dynamo", "offbench.api.training", "tests.samples"])


def options(agent, steps):
    chosen = {
        "steps": steps,
        "seeds": [0, 1],
        "eval_every": steps // 5,
        "eval_episodes": 1,
        "engine": "eager",
    }
    chosen |= {"checkpoint_every": 13, "config": tiny(agent), "progress": False}
    if agent == "mopo":
        chosen["config"]["dynamics"] |= {"max_updates": steps, "max_epochs": steps, "patience": steps}
    if agent == "iql":
        chosen |= {"steps": steps // 5, "online_steps": steps - steps // 5}
        chosen["config"] |= {"prioritized": True, "keep": "random", "keep_min": 100}
    return chosen


def train(agent, steps, folder):
    os.environ["OFFBENCH_CACHE"] = str(folder / "cache")
    offbench.train(agent, folder.parent / "data.hdf5", out=folder / "runs", **options(agent, steps))


def work_done(folder, steps):
    """From 0 to 1. The two seeds' fits are the first third of a model-based run."""
    runs = [open_run(path) for path in find_run_folders(folder)]
    trained = min((run.record.step for run in runs), default=0) / steps
    if not runs or runs[0].record.experiment.agent != "mopo":
        return trained
    fitted = (
        1
        if (run.path / DYNAMICS).exists()
        else sum(load_tensors(path, int)[1] for path in run.path.glob("dynamics-*")) / steps
        for run in runs
    )
    return sum(fitted) / 6 + 2 * trained / 3


def survive(agent, steps, kills, folder):
    """Return the killed runs, the undisturbed ones, and how many kills landed in each stage."""
    offbench.save_dataset(pendulum(), folder / "data.hdf5")
    rng, stages = random.Random(0), Counter()
    for name, moments in (("undisturbed", []), ("killed", _moments(kills, rng))):
        (own := folder / name).mkdir()
        for moment in [*moments, None]:
            process = PROCESSES.Process(target=train, args=(agent, steps, own))
            process.start()
            if moment is not None:
                _kill_at(process, moment, own, steps, rng)
                is_fitting = agent == "mopo" and len(list(own.rglob(DYNAMICS))) < 2
                stages["fitting" if is_fitting else "training"] += 1
            process.join()
            assert process.exitcode == (0 if moment is None else -9)
    killed, undisturbed = (
        [*map(open_run, find_run_folders(folder / name))] for name in ("killed", "undisturbed")
    )
    return killed, undisturbed, stages


def _moments(count, rng):
    """One in each equal stretch, so that every stage gets some."""
    return [0.9 * (number + rng.random()) / count for number in range(count)]


def _kill_at(process, moment, folder, steps, rng):
    began = time.time()
    while process.is_alive():
        try:
            has_written = any(path.stat().st_mtime > began for path in folder.rglob("run.json"))
            if has_written and work_done(folder, steps) >= moment:
                break
        except (OSError, offbench.InputError):  # A file went as it was read.
            pass
        time.sleep(0.01)
    time.sleep(rng.uniform(0, 0.05))
    process.kill()


def check(killed, undisturbed):
    assert [run.status for run in killed] == ["done", "done"]
    for run, other in zip(killed, undisturbed, strict=True):
        assert max(run.record.resumed_from) > 0
        if not run.record.experiment.online_steps:
            assert [(run.path / file).read_bytes() for file in FILES] == [
                (other.path / file).read_bytes() for file in FILES
            ]
            continue
        assert [each[:2] for each in run.read_evaluations()] == [
            each[:2] for each in other.read_evaluations()
        ]
        replay = offbench.load_replay(run.path)
        assert len(replay) == run.record.experiment.online_steps
        assert replay.has_whole_episodes
        assert not replay.terminated.any()
        assert len(replay.episode_lengths) > len(offbench.load_replay(other.path).episode_lengths)
        np.testing.assert_allclose(
            replay.next_observations, swing(replay.observations, replay.actions), atol=1e-4
        )


def swing(observations, actions):
    """Pendulum's own equations, which no reset state would satisfy."""
    cos, sin, speed = observations.T.astype(float)
    speed = np.clip(speed + (15 * sin + 3 * actions[:, 0]) * 0.05, -8, 8)
    angle = np.arctan2(sin, cos) + speed * 0.05
    return np.column_stack([np.cos(angle), np.sin(angle), speed])


if __name__ == "__main__":
    for name in ("td3_bc", "mopo", "iql"):
        with tempfile.TemporaryDirectory() as scratch:
            *both, landed = survive(name, 1500, 20, Path(scratch))
            check(*both)
            print(
                f"{name}: kills while {dict(landed)}; resumed from {both[0][0].record.resumed_from}",
                flush=True,
            )
