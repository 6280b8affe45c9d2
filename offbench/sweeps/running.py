"""Hands a sweep's assignments to an executor, and hears how each ended."""

import hashlib
import logging
import signal
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import torch

from offbench import stopping
from offbench.errors import InputError
from offbench.executors.children import Child, Exits, run_locally
from offbench.executors.cluster import Executor, connected
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.locks import locked
from offbench.notes import NOTICE
from offbench.plugins import found_by_name
from offbench.runs.folder import DEFAULT_OUT, LOCK, POLICY, RECORD
from offbench.runs.ledger import Ledger, Ticket
from offbench.runs.standing import standings_of
from offbench.settings import Count, checked
from offbench.sweeps import worker
from offbench.sweeps.estimating import record_estimates
from offbench.sweeps.from_python import as_table
from offbench.sweeps.grid_points import GridPoint
from offbench.sweeps.packing import Bundle, label_of, pack, reunited, shard_of, spread
from offbench.sweeps.planning import Assignment, plan
from offbench.sweeps.progress import as_frame, count_states
from offbench.sweeps.resolving import threads_of
from offbench.sweeps.watching import watching

log = logging.getLogger(__name__)


def sweep(
    file: PathLike | Mapping[str, Any],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    shard: tuple[int, int] | None = None,
    device: str = "auto",
    dry_run: bool = False,
    out: PathLike = DEFAULT_OUT,
) -> pd.DataFrame:
    """Train what is left of a sweep file's grid, and return its runs as `status` does.

    `file` may also be a dict with a file's keys, and with classes and functions in place of names.
    A run that fails does not raise. `shard` is (I, N), with I from 0 to N - 1 or from 1 to N.
    """
    source, local_parts = as_table(file) if isinstance(file, Mapping) else (as_path(file), {})
    jobs, ledger = checked("jobs", jobs, Count), Ledger(as_path(out))
    if local_parts and (jobs > 1 or scheduler):
        raise InputError(
            f"Other processes cannot import {next(iter(local_parts))}. Move it to a module of its own, or "
            "leave out jobs and scheduler."
        )
    if scheduler and (jobs > 1 or shard):
        raise InputError("A Dask scheduler spreads the runs itself. Leave out --jobs and --shard.")
    if shard and not (shard[1] >= 1 and 0 <= shard[0] <= shard[1]):
        raise InputError(
            f"There is no shard {shard[0]}/{shard[1]}. Give I/N, with I from 0 to N-1 or 1 to N."
        )
    if not dry_run:
        check_writable_folder(ledger.out)
    with found_by_name(local_parts):
        planned = plan(source, None if scheduler else device, download=not dry_run)
    bundles = shard_of(pack(planned), *shard) if shard else pack(planned)
    assignments = [each for bundle in bundles for each in bundle] if shard else planned
    if not dry_run:
        workers = (
            nullcontext(Executor(partial(_run_here, device=device), 1))
            if local_parts
            else _executor(assignments, ledger, jobs, scheduler, device)
        )
        with found_by_name(local_parts), workers as executor:
            with locked(ledger.folder / LOCK, "starting a sweep"):  # Storage with no locks fails here, once.
                ledger.save_plan(_plan_name(source), [assignment.entry for assignment in planned])
            bundles = spread(bundles, executor.places)
            undone = (tuple(each for each in bundle if not _is_done(ledger, each)) for bundle in bundles)
            left = reunited(filter(None, undone), ledger)
            log.info("Stacks left to train: %s of %s.", f"{len(left):,}", f"{len(bundles):,}")
            # What another copy of the command is busy with is waited for last.
            with watching(ledger, [each.entry for bundle in left for each in bundle]):
                _run(_run(left, ledger, executor, wait=False), ledger, executor, wait=True)
            record_estimates(assignments, ledger, "auto" if scheduler else device)
    return as_frame(standings_of(ledger, [assignment.entry for assignment in assignments]))


def _plan_name(source: Path | Mapping[str, Any]) -> str:
    """A plan replaces an earlier one of its name. A dict is known by its datasets and agents."""
    if isinstance(source, Path):
        return source.stem
    axes = repr([source.get(key) for key in ("datasets", "env", "agents")])
    return f"python-{hashlib.sha256(axes.encode()).hexdigest()[:10]}"


def _run_here(children: Sequence[Child], device: str) -> Exits:
    """For a class or a function that only this process has, as in a notebook."""
    return ((index, worker.work(child.message, device)) for index, child in enumerate(children))


def _executor(
    assignments: Sequence[Assignment], ledger: Ledger, jobs: int, scheduler: str | None, device: str
) -> AbstractContextManager[Executor]:
    if scheduler:
        names = {assignment.point.data.name for assignment in assignments} | {
            assignment.point.subset.policy for assignment in assignments if assignment.point.subset
        }
        files = sorted(Path(name) for name in names if name and Path(name).is_absolute())
        return connected(scheduler, ledger.folder.absolute(), files, device)
    gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    places = [f"cuda:{job % gpus}" if gpus else device for job in range(jobs)]
    return nullcontext(Executor(partial(run_locally, places=places), jobs))


def _run(bundles: Sequence[Bundle], ledger: Ledger, executor: Executor, wait: bool) -> list[Bundle]:
    """Return the bundles that another process was training."""
    busy, ended = [], 0
    children = [_child(bundle, Ledger(ledger.out.absolute()), wait) for bundle in bundles]
    with stopping.deferring(2 * stopping.GRACE_SECONDS), closing(executor.run(children)) as exits:
        for index, exit_status in exits:
            stopping.check()
            bundle = bundles[index]
            if exit_status == worker.BUSY:
                busy.append(bundle)
                continue
            if exit_status not in (0, worker.EXPLAINED, -signal.SIGINT, -signal.SIGTERM):
                for each in bundle:
                    ledger.save_error(each.key, each.point.seeds, _crash(exit_status, children[index].log))
            counts = count_states(standings_of(ledger, [each.entry for each in bundle]))
            outcome = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
            log.info("[%d/%d] %s: %s.", ended := ended + 1, len(bundles), label_of(bundle), outcome)
    if busy:
        log.log(NOTICE, "Stacks that another process is training, to wait for: %d.", len(busy))
    return busy


def _child(bundle: Bundle, ledger: Ledger, wait: bool) -> Child:
    points: dict[str, GridPoint] = {}
    for each in bundle:
        earlier = points[each.key].seeds if each.key in points else ()
        points[each.key] = replace(each.point, seeds=(*earlier, *each.point.seeds))
    order, first = msgspec.json.encode(worker.Order(points, str(ledger.out), wait)), bundle[0]
    log_path = ledger.log_path(first.key, first.point.seeds[0])
    return Child(worker.__name__, order, threads_of(first.point), Path.cwd(), log_path)


def _crash(exit_status: int, log_path: Path) -> str:
    if exit_status == -signal.SIGKILL:
        return "Its process was killed, perhaps for want of memory. If that recurs, lower --jobs or stack."
    return f"Its process ended with status {exit_status}. See {log_path}."


def _is_done(ledger: Ledger, assignment: Assignment) -> bool:
    """Runs that `train` made count too. A worker rebuilds the policy of a run that has lost it."""
    for seed in assignment.point.seeds if assignment.folder else ():
        run = Path(assignment.folder or "", f"seed-{seed}")
        if not ledger.ticket(assignment.key, seed).run and (ledger.out / run / RECORD).exists():
            ledger.save_ticket(assignment.key, seed, Ticket(run.as_posix()))
    return all(
        each.status == "done" and each.run and (each.run.path / POLICY).exists()
        for each in standings_of(ledger, [assignment.entry])
    )
