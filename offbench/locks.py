"""Locks between processes. The system releases them, so a dead process holds none."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from offbench import stopping
from offbench.errors import NoLocksError
from offbench.files import writing
from offbench.notes import NOTICE

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)
"""What `flock` fails with on NFS, Lustre and others. 524 is the kernel's ENOTSUPP, which Python lacks."""


class BusyError(Exception):
    """Another process holds a lock that this one was told not to wait for."""


@contextmanager
def locked(path: Path, doing: str, wait: bool = True) -> Iterator[None]:
    """`doing` tells the user what another holder is busy with."""
    lock = _lock(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not _acquire(lock, POLL_SECONDS):
            if not wait:
                raise BusyError(doing)
            log.log(NOTICE, "Waiting for another process, which is %s.", doing)
            while not _acquire(lock, POLL_SECONDS):
                stopping.check()
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    lock = _lock(path)
    with suppress(OSError):  # Another user's folder, or storage with no locks.
        if path.exists() and not _acquire(lock, 0):
            return True
    lock.release()
    return False


def _lock(path: Path) -> filelock.BaseFileLock:
    # A soft lock is a file that outlives a killed holder, and would be waited for without end.
    return filelock.FileLock(path, fallback_to_soft=False)


def _acquire(lock: filelock.BaseFileLock, seconds: float) -> bool:
    try:
        lock.acquire(seconds)
    except filelock.Timeout:
        return False
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        raise NoLocksError(
            f"Cannot write in {Path(lock.lock_file).parent}: its storage has no file locks (flock failed "
            f"with error {error.errno}), which keep two processes from training the same run. Give an --out "
            "on storage that has them, such as a local disk or a cluster's scratch space. Runs can be copied "
            "here afterwards."
        ) from None
    return True
