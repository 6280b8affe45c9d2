"""A download that appears only once it is whole and has the right checksum."""

import logging
from pathlib import Path

import pooch
from rich.progress import DownloadColumn, Progress

from offbench.errors import InputError
from offbench.terminal import progress_bar

log = logging.getLogger(__name__)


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


def download(url: str, path: Path, sha256: str) -> None:
    log.info("Downloading %s to %s", url, path)
    pooch.get_logger().setLevel(logging.WARNING)
    remedy = f"Fetch it another way and save it as {path}."
    try:
        with progress_bar(DownloadColumn()) as progress:
            downloader = pooch.HTTPDownloader(_Bar(progress, path.name), chunk_size=2**20, timeout=30)
            pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=downloader)
    except OSError as error:
        raise InputError(f"Cannot download {url} ({type(error).__name__}: {error}). {remedy}") from None
    except ValueError:
        raise InputError(f"{url} did not have the published checksum and was discarded. {remedy}") from None
