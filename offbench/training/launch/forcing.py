"""`--force` trains in a hidden folder inside the old run, which it replaces only once it has finished."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from offbench.errors import InputError, NewerFormatError
from offbench.runs.folder import RECORD, open_run

TRAINING, MOVING = ".forced", ".replacing"
OURS = re.compile(
    r"run\.json|(evaluations|estimates|metrics)\.csv|tensorboard|wandb|worker-\d+"
    r"|(policy(-\d+|-best)?|checkpoint-\d+|dynamics(-checkpoint)?|\.best-\d+)\.safetensors"
)
"""Whatever else the user has put in a run's folder stays."""


def working_folder(path: Path) -> Path:
    """Where a forced run trains. With nothing to keep, that is the usual place."""
    if (path / RECORD).exists():
        try:
            open_run(path)
        except NewerFormatError:
            raise
        except InputError:
            pass  # A damaged run is a good reason to force one.
    return path / TRAINING if _our_files(path) or (path / TRAINING).exists() else path


def replace_if_finished(path: Path) -> None:
    """A kill can land anywhere in this, and the next call goes on from there."""
    with suppress(InputError):
        if (path / TRAINING / RECORD).exists() and open_run(path / TRAINING).status == "done":
            for old in sorted(_our_files(path), key=lambda file: file.name != RECORD):
                shutil.rmtree(old) if old.is_dir() else old.unlink()
            (path / TRAINING).rename(path / MOVING)
    if (path / MOVING).exists():
        for new in sorted((path / MOVING).iterdir(), key=lambda file: file.name == RECORD):
            new.replace(path / new.name)
        (path / MOVING).rmdir()


def _our_files(path: Path) -> list[Path]:
    return [file for file in path.glob("*") if OURS.fullmatch(file.name)]
