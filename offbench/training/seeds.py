"""From a list of seeds to stacks: skip what is done, resume what was begun, and stack the rest."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from offbench import stopping
from offbench.engine.choice import EngineChoice
from offbench.engine.devices import device_name
from offbench.locks import locked
from offbench.runs.folder import LOCK, RECORD, Run, open_run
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
    wait: bool = True,
) -> list[Run]:
    """Without `wait`, a seed that another process is training raises BusyError."""
    paths = {seed: job.run_path(out, seed) for seed in seeds}
    with ExitStack() as held:
        for path in sorted(paths.values()):  # In one order, so that no two processes wait for each other.
            held.enter_context(locked(path / LOCK, f"training {path}", wait))
            for leftover in path.glob(".*.partial"):
                leftover.unlink()
        earlier = earlier_runs(paths)
        if done := [str(seed) for seed, run in earlier.items() if run.status == "done"]:
            log.info("Already done: seed%s %s.", "s" * (len(done) > 1), ", ".join(done))
        with progress_bar(visible=progress) as bar:
            for stack, members in group_seeds(seeds, earlier, stack_size):
                stopping.check()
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
    # A kill can land before every seed of a stack has its record.
    stacks = {seed: run.record.stack for run in earlier.values() for seed in run.record.stack}
    stacks |= {seed: run.record.stack for seed, run in earlier.items()}
    begun: list[tuple[Group, set[int]]] = []
    for seed in seeds:
        run = earlier.get(seed)
        if seed not in stacks or (run and run.status == "done"):
            continue
        # Seeds with no checkpoint in common go on apart, or the one behind would drag the others back.
        steps = (run and checkpoint_steps(run.path)) or {0}
        for (stack, members), shared in begun:
            if stack == stacks[seed] and shared & steps:
                members.append(seed)
                shared.intersection_update(steps)
                break
        else:
            begun.append(((stacks[seed], [seed]), steps))
    new = [seed for seed in seeds if seed not in stacks]
    fresh = [new[first : first + stack_size] for first in range(0, len(new), stack_size)]
    return [group for group, _ in begun] + [(tuple(each), each) for each in fresh]
