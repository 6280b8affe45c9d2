"""Locks between processes. The system releases them, so a dead process holds none."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from offbench import stopping
from offbench.files import writing

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class BusyError(Exception):
    """Another process holds a lock that this one was told not to wait for."""


@contextmanager
def locked(path: Path, doing: str, wait: bool = True) -> Iterator[None]:
    """`doing` tells the user what another holder is busy with."""
    lock = filelock.FileLock(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not _acquire(lock, POLL_SECONDS):
            if not wait:
                raise BusyError(doing)
            log.info("Waiting for another process, which is %s.", doing)
            while not _acquire(lock, POLL_SECONDS):
                stopping.check()
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    lock = filelock.FileLock(path)
    with suppress(OSError):  # Another user's folder.
        if path.exists() and not _acquire(lock, 0):
            return True
    lock.release()
    return False


def _acquire(lock: filelock.BaseFileLock, seconds: float) -> bool:
    with suppress(filelock.Timeout):
        lock.acquire(seconds)
    return lock.is_locked
