"""A download that appears only once it is whole and has passed its checks."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import h5py
from rich.progress import DownloadColumn, Progress

from offbench.errors import InputError, NoLocksError
from offbench.files import check_writable_folder, file_sha256, writing
from offbench.locks import locked
from offbench.notes import NOTICE
from offbench.terminal import progress_bar

log = logging.getLogger(__name__)

RETRY_PAUSES = (1.0, 3.0, 9.0)
STALL_SECONDS = 30.0
LONGEST_PAUSE = 60
MIRRORS = "OFFBENCH_D4RL_URL, OFFBENCH_MINARI_URL or OFFBENCH_OGBENCH_URL"


class _Bar:
    """The part of tqdm's interface that pooch drives."""

    total = 0

    def __init__(self, progress: Progress, title: str) -> None:
        self._progress, self._task = progress, progress.add_task(title)

    def update(self, count: int) -> None:
        self._progress.update(self._task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)


@contextmanager
def download_lock(target: Path) -> Iterator[None]:
    """One process fetches `target` while the others wait. Check again, inside, whether it is there."""
    check_writable_folder(target.parent)
    with ExitStack() as held:
        with suppress(NoLocksError):  # Then each process fetches its own copy, which costs only time.
            held.enter_context(locked(target.with_name(f".{target.name}.lock"), f"downloading {target}"))
        yield


def download_once(url: str, path: Path, is_whole: Callable[[Path], bool], sha256: str | None = None) -> None:
    if not path.exists():
        with download_lock(path):
            if not path.exists():
                download(url, path, is_whole, sha256)


def download(
    url: str,
    path: Path,
    is_whole: Callable[[Path], bool],
    sha256: str | None = None,
    home: Path | None = None,
) -> None:
    """Fetch `url` to `path`. `home` is where a user would put the file, if that is elsewhere."""
    import requests  # With pooch, a fifth of the start-up time of a command that downloads nothing.

    log.log(NOTICE, "Downloading %s", url)
    for pause in (*RETRY_PAUSES, None):
        try:
            with writing(home or path):
                _fetch(url, path, is_whole, sha256)
            return
        except (requests.RequestException, ValueError) as error:
            reason, wait = _diagnose(error, pause)
        if wait is None:
            break
        log.log(NOTICE, "%s. Trying again in %g s.", reason.capitalize(), wait)
        time.sleep(wait)
    raise InputError(
        f"Cannot download {url}: {reason}. Name a mirror in {MIRRORS}, or fetch the file another way and "
        f"save it as {home or path}."
    )


def _fetch(url: str, path: Path, is_whole: Callable[[Path], bool], sha256: str | None) -> None:
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".download-", dir=path.parent) as folder,
        progress_bar(DownloadColumn()) as progress,
    ):
        fetched = Path(folder) / path.name
        fetch = pooch.HTTPDownloader(_Bar(progress, path.name), chunk_size=2**18, timeout=STALL_SECONDS)
        fetch(url, str(fetched), None)
        if not is_whole(fetched):
            raise ValueError("the server sent a web page or a broken file")
        if sha256 and file_sha256(fetched) != sha256:
            raise ValueError("the file did not have the published checksum")
        fetched.replace(path)


def _diagnose(error: Exception, pause: float | None) -> tuple[str, float | None]:
    """What went wrong, and how long to wait before another try: None where that would not help."""
    if (response := getattr(error, "response", None)) is not None and not response.ok:
        status, asked = response.status_code, response.headers.get("Retry-After", "")
        if pause is None or (status < 500 and status not in (408, 429)):
            return f"the server answered {status}", None
        return f"the server answered {status}", min(int(asked), LONGEST_PAUSE) if asked.isdecimal() else pause
    if isinstance(error, ValueError):
        return str(error), None
    return f"the connection failed, stalled or broke off ({type(error).__name__})", pause


def is_whole_hdf5(path: Path) -> bool:
    """HDF5 records its own length, so opening a file tells whether it was cut off."""
    try:
        h5py.File(path, "r", locking=False).close()
    except OSError:
        return False
    return True
