"""Atomic writes, and where caches live."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from offbench.errors import InputError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("OFFBENCH_CACHE") or platformdirs.user_cache_dir("offbench")).expanduser()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def check_new_file(path: Path, remedy: str = "remove it first") -> None:
    """Refuse an output that exists or cannot be written, before any work goes into it."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another name, or {remedy}.")
    check_writable_folder(path.parent)


def check_writable_folder(folder: Path) -> None:
    absolute = folder.absolute()
    nearest = next(parent for parent in (absolute, *absolute.parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write under {nearest}: it is not a writable folder. Choose another place.")
