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
from offbench.errors import InputError, TrainingError
from offbench.executors.processes import companions
from offbench.experiment.config import Trial
from offbench.runs.folder import Run
from offbench.tasks.environments import with_registration
from offbench.training.checkpoints import publish_checkpoint, restore_checkpoints, stage_checkpoints
from offbench.training.launch.stacks import Launch, plan_stacks, train_trials
from offbench.training.learner import Learner
from offbench.training.process_group import ProcessGroup

INTERFACE = "GLOO_SOCKET_IFNAME"


def torchrun_group() -> ProcessGroup | None:
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        return None
    return ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


def train_distributed(trials: Sequence[Trial], launch: Launch) -> list[Run]:
    launch = replace(launch, stack_size=1)
    if group := torchrun_group():
        if len(trials) > 1:
            raise InputError("Under torchrun, the workers train one seed. Give one, or use --workers.")
        return _take_part(trials[0], launch, group, int(os.environ.get("LOCAL_RANK", 0)), None)
    experiment, runs = trials[0].config.experiment, []
    size, threads = experiment.workers, max(1, launch.engine.threads // experiment.workers)
    launch = replace(launch, engine=replace(launch.engine, threads=threads))
    for trial in trials:
        if not plan_stacks([trial], launch):
            runs += train_trials([trial], launch)
            continue
        with tempfile.TemporaryDirectory() as name:
            meeting = Path(name)
            calls = [
                with_registration(
                    experiment.task,
                    partial(_take_part, trial, launch, ProcessGroup(rank, size), rank, meeting),
                )
                for rank in range(1, size)
            ]
            with companions(calls, threads) as all_alive:
                # Joining would wait half an hour for a worker that died as it started.
                while len(list(meeting.glob("ready-*"))) < len(calls):
                    if not all_alive():
                        raise TrainingError(
                            "A worker died as it started. Check the memory, or use fewer workers."
                        )
                    time.sleep(0.05)
                runs += _take_part(trial, launch, ProcessGroup(0, size), 0, meeting)
    return runs


def _take_part(
    trial: Trial, launch: Launch, group: ProcessGroup, local_rank: int, meeting: Path | None
) -> list[Run]:
    launch = replace(launch, engine=launch.engine.for_process(local_rank))
    folder = launch.folder(trial)  # Before the first worker writes anything.
    if meeting:
        (meeting / f"ready-{group.rank}").touch()
    with _joined(group, meeting):
        has_work = group.least(group.rank > 0 or bool(plan_stacks([trial], launch)))
        if group.rank == 0:
            return train_trials([trial], launch, group)
        if has_work:
            _assist(trial, folder / f"worker-{group.rank}", launch, group)
    return []


def _assist(trial: Trial, folder: Path, launch: Launch, group: ProcessGroup) -> None:
    config = trial.config
    engine = replace(launch.engine, mode="eager").engine_for(config.updates)
    with stopping.deferring(), engine.running(), closing(Learner([trial], engine, None, group)) as learner:
        start, total = restore_checkpoints(learner.state, {0: folder}, group), config.experiment.total_steps
        for step in learner.run(start, [config.checkpoint_every]):
            if reason := learner.failures().get(0):
                raise TrainingError(reason)
            halts = step < total and group.must_stop(step)
            if halts or step == total or step % config.checkpoint_every == 0:
                stage_checkpoints(learner.state, {0: folder}, step)
                publish_checkpoint(folder, step)
            if halts:
                break
    group.wait_for_all()


@contextmanager
def _joined(group: ProcessGroup, meeting: Path | None) -> Iterator[None]:
    """Workers that share a `meeting` folder are on one machine, and talk over its loopback alone."""
    is_ours = meeting is not None and INTERFACE not in os.environ
    if is_ours:
        os.environ[INTERFACE] = socket.if_nameindex()[0][1]
    try:
        address = (meeting / "store").as_uri() if meeting else None
        distributed.init_process_group("gloo", address, world_size=group.size, rank=group.rank)
    finally:
        if is_ours:
            del os.environ[INTERFACE]
    try:
        yield
    finally:
        distributed.destroy_process_group()
