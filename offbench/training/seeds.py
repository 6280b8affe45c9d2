"""From a list of seeds to stacks: skip what is done, resume what was begun, and stack the rest."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import filelock

from offbench.engine.engine import Engine
from offbench.errors import InputError
from offbench.runs.folder import RECORD, Run, open_run, run_path
from offbench.terminal import progress_bar
from offbench.training.job import Job
from offbench.training.provenance import starting_record
from offbench.training.stack import Stack

log = logging.getLogger(__name__)

Group = tuple[tuple[int, ...], list[int]]
"""A stack's seeds in their slots, and those of them that are to be trained."""


def train_seeds(
    job: Job, seeds: Sequence[int], out: Path, stack_size: int, engine: Engine, progress: bool
) -> list[Run]:
    paths = {seed: run_path(out, job.experiment, seed) for seed in seeds}
    with ExitStack() as held:
        for path in paths.values():
            _lock(path, held)
        earlier = {seed: open_run(path) for seed, path in paths.items() if (path / RECORD).exists()}
        if done := [str(seed) for seed, run in earlier.items() if run.status == "done"]:
            log.info("Already done: seed%s %s.", "s" * (len(done) > 1), ", ".join(done))
        stacks = []
        for stack, members in group_seeds(seeds, earlier, stack_size):
            records = {seed: earlier[seed].record if seed in earlier else None for seed in members}
            runs = {
                seed: Run(paths[seed], starting_record(job, seed, stack, engine, records[seed]))
                for seed in members
            }
            stacks.append((stack, runs))
        with progress_bar(visible=progress) as bar:
            for stack, runs in stacks:
                Stack(job, stack, runs, engine).train(bar)
    return [open_run(path) for path in paths.values()]


def group_seeds(seeds: Sequence[int], earlier: dict[int, Run], stack_size: int) -> list[Group]:
    begun = defaultdict(list)
    for seed, run in earlier.items():
        if run.status != "done":
            # A seed that failed early would drag the others back to its own last checkpoint.
            begun[run.record.stack, run.record.step if run.status == "failed" else None].append(seed)
    new = [seed for seed in seeds if seed not in earlier]
    fresh = [new[first : first + stack_size] for first in range(0, len(new), stack_size)]
    return [(stack, members) for (stack, _), members in begun.items()] + [
        (tuple(each), each) for each in fresh
    ]


def _lock(path: Path, held: ExitStack) -> None:
    path.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(filelock.FileLock(path / ".lock", timeout=0))
    except filelock.Timeout:
        raise InputError(f"Another process is training {path}. Wait for it, or choose other seeds.") from None
    for leftover in path.glob(".*.partial"):
        leftover.unlink()
