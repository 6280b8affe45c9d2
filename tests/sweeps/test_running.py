import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

import offbench
from offbench.executors.cluster import Needs, what_is_missing
from offbench.locks import locked
from offbench.runs.folder import find_run_folders, open_run
from tests.samples import pendulum

GRID = """
datasets = ["data.hdf5"]
agents = ["td3_bc"]
seeds = [0, 1]
steps = 300
eval_every = 100
eval_episodes = 1
checkpoint_every = 20
subsets = [{ methods = ["random"], ratios = [0.25] }]
set = { hidden = [8], batch_size = 16 }
"""
ENDLESS = GRID.replace("300", "20_000").replace("checkpoint_every = 20", "checkpoint_every = 19_000")


@pytest.fixture(autouse=True)
def files(sandbox):
    offbench.save_dataset(pendulum(), "data.hdf5")
    Path("sweep.toml").write_text(GRID)


@contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, "-m", *arguments], start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


def runs_in(out):
    return [open_run(path) for path in find_run_folders(Path(out))] if Path(out).exists() else []


def policies(out):
    return {run.path.relative_to(out): (run.path / "policy.safetensors").read_bytes() for run in runs_in(out)}


@contextmanager
def dask_cluster():
    with ExitStack() as running:
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        scheduler = ("dask", "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        running.enter_context(started(*scheduler, *local))
        text = wait_for(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text())
        address = json.loads(text)["address"]
        worker = (
            "dask",
            "worker",
            address,
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            ".",
            *local,
        )
        yield address, [running.enter_context(started(*worker)) for _ in range(2)]


def test_three_executors_give_one_result_though_a_dask_worker_is_killed(cli):
    assert cli("sweep sweep.toml --jobs 2 --out local").stdout == "4 runs: 4 done.\n"
    cli("sweep sweep.toml --shard 1/2 --out shards")
    counts = json.loads(cli("status shards --json").stdout)
    assert (counts["done"], counts["waiting"], counts["seconds_left"] > 0) == (2, 2, True)
    assert cli("sweep sweep.toml --dry-run --out shards").stdout.endswith("4 runs: 2 done, 2 waiting.\n")
    cli("sweep sweep.toml --shard 0/2 --out shards")

    with (
        dask_cluster() as (address, workers),
        started("offbench", "sweep", "sweep.toml", "--scheduler", address, "--out", "cluster") as command,
    ):
        victim = wait_for(lambda: command.poll() or next(filter(_is_past_a_checkpoint, workers), None))
        os.killpg(victim.pid, signal.SIGKILL)
        assert command.wait() == 0

    assert any(run.record.resumed_from for run in runs_in("cluster"))
    assert policies("local") == policies("shards") == policies("cluster")
    assert len({cli(f"report {out} --format json").stdout for out in ("local", "shards", "cluster")}) == 1
    subsets = [run.record for run in runs_in("local") if run.record.experiment.dataset.origin.selections]
    assert {record.stack for record in subsets} == {(0, 1)}
    assert len({record.experiment.dataset.fingerprint for record in subsets}) == 2
    assert offbench.report("local")["seeds"].tolist() == [2, 2]


def _is_past_a_checkpoint(worker):
    files = (
        Path(file.path) for child in psutil.Process(worker.pid).children() for file in child.open_files()
    )
    return any(list(path.parent.glob("checkpoint-*")) for path in files if path.name == ".lock")


def test_two_copies_train_each_seed_once_and_share_subsets_and_dynamics(cli):
    Path("sweep.toml").write_text(
        GRID.replace('["td3_bc"]', '["mopo"]\nfull = false').replace("300", "30")
        + "vary = { horizon = [1, 2], rollouts = [20], dynamics = { hidden = [[8]], max_updates = [5] } }"
    )
    with started("offbench", "sweep", "sweep.toml") as other:
        cli("sweep sweep.toml")
        assert other.wait() == 0
    runs = runs_in("results")
    assert [(run.status, run.record.resumed_from) for run in runs] == [("done", [])] * 4
    logs = "".join(path.read_text() for path in Path("results").rglob("*.log"))
    assert logs.count("Step 30 of 30") == 2
    assert len(list(Path("results/runs/subsets").rglob("*.hdf5"))) == 2
    assert len(list(Path("cache/dynamics").glob("*.safetensors"))) == 2
    assert "Stacks left to train: 0 of 2" in cli("sweep sweep.toml -v").stderr


CRASHER = """
import os
from offbench.agents.bc import BC

class Crasher(BC):
    def update(self, batch, noise, tick):
        os._exit(3)
"""


def test_a_divergence_and_a_crash_do_not_stop_the_rest(cli):
    Path("crasher.py").write_text(CRASHER)
    Path("sweep.toml").write_text(
        'datasets = ["data.hdf5"]\nagents = ["crasher:Crasher", "td3_bc"]\nsteps = 20\neval_episodes = 0\n'
        "vary.td3_bc.critic_lr = [1e30, 1e-3]"
    )
    for printed in (cli("sweep sweep.toml", status=1).stdout, cli("status").stdout):
        crashed, diverged, counts = printed.splitlines()
        assert "Crasher on data.hdf5, seed 0. Its process ended with status 3" in crashed
        assert "critic_lr=1e+30" in diverged
        assert counts == "3 runs: 1 done, 2 failed."


@pytest.mark.parametrize(
    "command",
    [
        "sweep sweep.toml --jobs 2",
        "train bc data.hdf5 --steps 14000 --seeds 0,1 --jobs 2 --eval-every 100 "
        "--checkpoint-every 13000 --eval-episodes 1",
    ],
)
def test_sigterm_reaches_every_process_and_each_saves(command):
    Path("sweep.toml").write_text(ENDLESS.replace("steps", 'engine = "eager"\nsteps'))
    with started("offbench", *command.split()) as process:
        wait_for(lambda: runs_in("results") and offbench.status()["step"].all())
        assert set(offbench.status()["status"]) == {"running"}
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    for run in runs_in("results"):
        assert run.status == "interrupted"
        assert (run.path / f"checkpoint-{run.record.step}.safetensors").exists()


def test_a_worker_that_does_not_share_the_storage_is_told_what_it_lacks(tmp_path):
    needs = Needs(tmp_path / "token", [tmp_path / "data.hdf5"], version("offbench"))
    assert f"cannot see {tmp_path}." in what_is_missing(needs)
    needs.token.touch()
    assert "does not see the locks" in what_is_missing(needs)
    with locked(needs.token, "testing"):
        assert what_is_missing(needs) is None
        assert "cannot see gone.hdf5" in what_is_missing(needs._replace(files=[Path("gone.hdf5")]))
        assert "Install 9.9" in what_is_missing(needs._replace(version="9.9"))


def test_a_cut_off_subset_is_made_again_and_a_lost_policy_is_rebuilt():
    Path("teacher.py").write_text("def damp(obs):\n    return -0.25 * obs[..., 2:]\n")
    grid = GRID.replace('["random"]', '["policy"], policy = "teacher:damp"').replace("300", "10")
    Path("sweep.toml").write_text(f"full = false\n{grid}")
    offbench.sweep("sweep.toml", out="out")
    (subset,), before = Path("out/subsets").glob("*/seed-0.hdf5"), policies("out")
    subset.write_bytes(subset.read_bytes()[:2000])
    next(Path("out").rglob("policy.safetensors")).unlink()
    assert offbench.sweep("sweep.toml", out="out")["status"].tolist() == ["done"] * 2
    assert (len(offbench.load_dataset(subset)), policies("out")) == (500, before)
