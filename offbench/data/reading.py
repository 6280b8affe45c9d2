"""From a path to a Dataset, whatever its layout."""

from pathlib import Path

from offbench.data.dataset import Dataset
from offbench.data.formats import d3rlpy, d4rl, minari, native
from offbench.data.formats.hdf5 import open_hdf5
from offbench.errors import InputError
from offbench.tasks.task import Task


def read_dataset(path: Path, task: Task | None = None, name: str | None = None) -> Dataset:
    """Read a file or a Minari folder. `task` replaces any that the file holds."""
    name = name or path.name
    with open_hdf5(_minari_file(path) if path.is_dir() else path) as file:
        if native.is_native(file):
            dataset = native.read_native(file, name)
        elif minari.is_minari(file):
            dataset = minari.read_minari(file, name)
        elif d3rlpy.is_legacy_d3rlpy(file):
            dataset = d3rlpy.read_legacy_d3rlpy(file, name)
        else:
            dataset = d4rl.read_d4rl(file, name, task.time_limit if task else None)
    return dataset.with_task(task) if task else dataset


def _minari_file(folder: Path) -> Path:
    for file in (folder / "data" / minari.DATA_FILE, folder / minari.DATA_FILE):
        if file.is_file():
            return file
    raise InputError(
        f"{folder} is a folder with no data/{minari.DATA_FILE}. Give an HDF5 file, or a Minari dataset in "
        "the HDF5 format."
    )
