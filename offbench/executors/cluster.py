"""Children on the workers of a Dask scheduler."""

import logging
import os
import signal
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from offbench import stopping
from offbench.errors import InputError, TrainingError
from offbench.executors.children import Child, Exits
from offbench.extras import import_extra
from offbench.locks import is_held, locked
from offbench.notes import NOTICE

log = logging.getLogger(__name__)

CONNECT_SECONDS, POLL_SECONDS = 10, 0.5


class Executor(NamedTuple):
    run: Callable[[Sequence[Child]], Exits]
    places: int
    """How many children it can run at once, as far as is known when it starts."""


class Needs(NamedTuple):
    """What a worker must have in common with the process that hands out the work."""

    token: Path
    """A lock that this process holds for as long as it wants the work done."""
    files: Sequence[Path]
    version: str


@contextmanager
def connected(address: str, folder: Path, files: Sequence[Path], place: str) -> Iterator[Executor]:
    """Every worker must be able to write and lock in `folder`, and to read `files`."""
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from None
    needs = Needs(folder / f"{uuid.uuid4().hex}.lock", files, version("offbench"))
    try:
        with client, locked(needs.token, "handing out work"):
            _check_workers(client, needs)
            yield Executor(partial(_run, distributed, client, needs, place), sum(client.nthreads().values()))
    finally:
        needs.token.unlink(missing_ok=True)


def _check_workers(client: Any, needs: Needs) -> None:
    try:
        problems = client.run(what_is_missing, needs)
    except Exception as error:
        raise InputError(f"A Dask worker cannot run offbench ({error!r}). Install it there.") from None
    for worker, problem in problems.items():
        if problem:
            raise InputError(f"The Dask worker {worker} {problem}")
    if not problems:
        log.log(
            NOTICE, "The scheduler has no workers yet. Each will be checked when it takes its first work."
        )


def what_is_missing(needs: Needs) -> str | None:
    folder = needs.token.parent
    if (own := version("offbench")) != needs.version:
        return f"has offbench {own}. Install {needs.version} there."
    with suppress(OSError):
        os.listdir(folder)  # noqa: PTH208  # NFS forgets that a file was absent once its folder is listed.
    for path in (needs.token, *needs.files):
        if not path.exists():
            shown = folder if path == needs.token else path
            return f"cannot see {shown}. Put it on storage that every worker has at the same path."
    if not os.access(folder, os.W_OK):
        return f"cannot write in {folder}. Choose an --out where it can."
    if not is_held(needs.token):
        return f"does not see the locks in {folder}. Choose an --out on storage with flock across machines."
    return None


def _run(distributed: Any, client: Any, needs: Needs, place: str, children: Sequence[Child]) -> Exits:
    futures = client.map(
        partial(_work, needs, place), children, pure=False, key=f"offbench-{uuid.uuid4().hex}"
    )
    waiting = {future: index for index, future in enumerate(futures)}
    while waiting:
        stopping.check()
        time.sleep(POLL_SECONDS)
        for future in [future for future in waiting if future.done()]:
            try:
                status = future.result()
            except distributed.KilledWorker:
                status = -signal.SIGKILL
            except (distributed.CancelledError, distributed.comm.CommClosedError):
                raise TrainingError(
                    "The Dask scheduler was lost. Run the same command again to go on."
                ) from None
            yield waiting.pop(future), status


def _work(needs: Needs, place: str, child: Child) -> int:
    if problem := what_is_missing(needs):
        raise InputError(f"A Dask worker that joined later {problem}")
    # Dask cannot cancel a task that has begun.
    return child.run(lambda: not is_held(needs.token), place)
