"""Minari ids, from Minari's own folder."""

import os
import re
from pathlib import Path

ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")


def root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()


def find(name: str) -> Path | None:
    return root() / name if ID.fullmatch(name) and (root() / name / "data").is_dir() else None


def local_ids() -> list[str]:
    folders = (path.parents[1] for path in root().glob("**/data/main_data.hdf5"))
    return sorted(folder.relative_to(root()).as_posix() for folder in folders)
