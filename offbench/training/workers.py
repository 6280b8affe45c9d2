"""One seed at a time on several workers, started here or by torchrun. The first writes the run."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import distributed

from offbench import stopping
from offbench.engine.choice import EngineChoice
from offbench.errors import InputError, TrainingError
from offbench.executors.processes import companions
from offbench.runs.folder import Run
from offbench.tasks.environments import with_registration
from offbench.training.checkpoints import restore_checkpoints, save_checkpoints
from offbench.training.job import Job
from offbench.training.learner import Learner
from offbench.training.seeds import earlier_runs, train_seeds
from offbench.training.team import Team

INTERFACE = "GLOO_SOCKET_IFNAME"


def launched_team() -> Team | None:
    """This process's place among those of torchrun."""
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        return None
    return Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


def train_with_workers(
    job: Job, seeds: Sequence[int], out: Path, choice: EngineChoice, progress: bool
) -> list[Run]:
    if team := launched_team():
        if len(seeds) > 1:
            raise InputError("Under torchrun, the workers train one seed. Give one, or use --workers.")
        with _joined(team, None):
            return _take_part(job, seeds[0], out, choice, team, progress)
    size, task, runs = job.experiment.workers, job.experiment.task, []
    choice = replace(choice, threads=max(1, choice.threads // size))
    for seed in seeds:
        if _is_done(job, seed, out):
            runs += train_seeds(job, [seed], out, 1, choice, progress)
            continue
        with tempfile.TemporaryDirectory() as name:
            meeting = Path(name)
            calls = [
                with_registration(task, partial(_help, job, seed, out, choice, Team(rank, size), meeting))
                for rank in range(1, size)
            ]
            with companions(calls, choice.threads) as all_alive:
                # Joining would wait half an hour for a worker that died as it started.
                while len(list(meeting.glob("ready-*"))) < len(calls):
                    if not all_alive():
                        raise TrainingError(
                            "A worker died as it started. Check the memory, or use fewer workers."
                        )
                    time.sleep(0.05)
                with _joined(Team(0, size), meeting):
                    runs += _take_part(job, seed, out, choice, Team(0, size), progress)
    return runs


def _help(job: Job, seed: int, out: Path, choice: EngineChoice, team: Team, meeting: Path) -> None:
    (meeting / f"ready-{team.rank}").touch()
    with _joined(team, meeting):
        _take_part(job, seed, out, choice, team, progress=False)


def _take_part(job: Job, seed: int, out: Path, choice: EngineChoice, team: Team, progress: bool) -> list[Run]:
    has_work = team.least(team.rank > 0 or not _is_done(job, seed, out))
    if team.rank == 0:
        return train_seeds(job, [seed], out, 1, choice, progress, team)
    if has_work:
        _assist(job, seed, job.run_path(out, seed) / f"worker-{team.rank}", choice, team)
    return []


def _assist(job: Job, seed: int, folder: Path, choice: EngineChoice, team: Team) -> None:
    engine = choice.engine_for(job.updates)
    with (
        stopping.deferring(),
        engine.running(),
        closing(Learner(job, (seed,), engine, None, team)) as learner,
    ):
        start = restore_checkpoints(learner.state, {0: folder}, team)
        total = job.experiment.total_steps
        for step in learner.run(start, [job.checkpoint_every]):
            if reason := learner.failures().get(0):
                raise TrainingError(reason)
            stops = step < total and learner.must_stop(step)
            if stops or step == total or step % job.checkpoint_every == 0:
                save_checkpoints(learner.state, {0: folder}, step)
            if stops:
                return


def _is_done(job: Job, seed: int, out: Path) -> bool:
    return any(run.status == "done" for run in earlier_runs({seed: job.run_path(out, seed)}).values())


@contextmanager
def _joined(team: Team, meeting: Path | None) -> Iterator[None]:
    """Workers that share a `meeting` folder are on one machine, and talk over its loopback alone."""
    is_ours = meeting is not None and INTERFACE not in os.environ
    if is_ours:
        os.environ[INTERFACE] = socket.if_nameindex()[0][1]
    try:
        address = (meeting / "store").as_uri() if meeting else None
        distributed.init_process_group("gloo", address, world_size=team.size, rank=team.rank)
    finally:
        if is_ours:
            del os.environ[INTERFACE]
    try:
        yield
    finally:
        distributed.destroy_process_group()
