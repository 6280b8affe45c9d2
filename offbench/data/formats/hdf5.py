"""Reading arrays out of an HDF5 file that may be damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from offbench.errors import InputError


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    if not h5py.is_hdf5(path):
        raise InputError(
            f"{path} is not an HDF5 file (a failed download often leaves a web page or an empty file). "
            "Give a file in D4RL's, Minari's or d3rlpy's legacy HDF5 layout."
        )
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or cut off: {error}. Download or copy it again.") from None


def read_array(group: h5py.Group, key: str, dtype: type = np.float32) -> np.ndarray:
    """HDF5 converts as it reads, so that a float64 file never exists in memory as float64."""
    node = group.get(key)
    where = f"{group.file.filename}: {f'{group.name}/{key}'.lstrip('/')}"
    if node is None:
        raise InputError(f"{where} is missing. Add that field, or give another file.")
    if not isinstance(node, h5py.Dataset) or node.dtype.kind not in "biuf" or not node.shape:
        raise InputError(f"{where} is not an array of numbers. Store one flat numeric entry a row.")
    if node.dtype.kind == "b":
        return np.asarray(node[()], dtype)
    return np.asarray(node.astype(dtype)[()])


def read_arrays(group: h5py.Group, *keys: str) -> dict[str, np.ndarray]:
    return {key: read_array(group, key) for key in keys}
