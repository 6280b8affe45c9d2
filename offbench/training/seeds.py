"""From a list of seeds to stacks: skip what is done, resume what was begun, and stack the rest."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import filelock

from offbench.engine.choice import EngineChoice
from offbench.engine.devices import device_name
from offbench.errors import InputError
from offbench.runs.folder import RECORD, Run, open_run, run_path
from offbench.terminal import progress_bar
from offbench.training.checkpoints import checkpoint_steps
from offbench.training.job import Job
from offbench.training.provenance import starting_record
from offbench.training.stack import Stack
from offbench.training.team import ALONE, Team

log = logging.getLogger(__name__)

Group = tuple[tuple[int, ...], list[int]]
"""A stack's seeds in their slots, and those of them that are to be trained."""


def train_seeds(
    job: Job,
    seeds: Sequence[int],
    out: Path,
    stack_size: int,
    choice: EngineChoice,
    progress: bool,
    team: Team = ALONE,
) -> list[Run]:
    paths = {seed: run_path(out, job.experiment, seed) for seed in seeds}
    with ExitStack() as held:
        for path in paths.values():
            _lock(path, held)
        earlier = earlier_runs(paths)
        if done := [str(seed) for seed, run in earlier.items() if run.status == "done"]:
            log.info("Already done: seed%s %s.", "s" * (len(done) > 1), ", ".join(done))
        with progress_bar(visible=progress) as bar:
            for stack, members in group_seeds(seeds, earlier, stack_size):
                records = {seed: earlier[seed].record for seed in members if seed in earlier}
                recorded = [
                    each.engine for each in records.values() if each.device == device_name(choice.device)
                ]
                engine = choice.engine_for(job.updates, len(stack), next(iter(recorded), None))
                runs = {
                    seed: Run(paths[seed], starting_record(job, seed, stack, engine, records.get(seed)))
                    for seed in members
                }
                Stack(job, stack, runs, engine, team).train(bar)
    return [open_run(path) for path in paths.values()]


def earlier_runs(paths: Mapping[int, Path]) -> dict[int, Run]:
    return {seed: open_run(path) for seed, path in paths.items() if (path / RECORD).exists()}


def group_seeds(seeds: Sequence[int], earlier: dict[int, Run], stack_size: int) -> list[Group]:
    begun: list[tuple[Group, set[int]]] = []
    for seed, run in earlier.items():
        if run.status == "done":
            continue
        # Seeds with no checkpoint in common go on apart, or the one behind would drag the others back.
        steps = checkpoint_steps(run.path) or {0}
        for (stack, members), shared in begun:
            if stack == run.record.stack and shared & steps:
                members.append(seed)
                shared.intersection_update(steps)
                break
        else:
            begun.append(((run.record.stack, [seed]), steps))
    new = [seed for seed in seeds if seed not in earlier]
    fresh = [new[first : first + stack_size] for first in range(0, len(new), stack_size)]
    return [group for group, _ in begun] + [(tuple(each), each) for each in fresh]


def _lock(path: Path, held: ExitStack) -> None:
    path.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(filelock.FileLock(path / ".lock", timeout=0))
    except filelock.Timeout:
        raise InputError(f"Another process is training {path}. Wait for it, or choose other seeds.") from None
    for leftover in path.glob(".*.partial"):
        leftover.unlink()
