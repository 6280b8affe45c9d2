"""NumPy's `.npz`, with one array a field under any of its usual names."""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from offbench.data.dataset import Dataset
from offbench.data.limits import check_size
from offbench.data.logs.columns import match_columns
from offbench.data.logs.log import Log, read_log
from offbench.data.options import ReadOptions
from offbench.errors import InputError


def read_npz(path: Path, name: str, options: ReadOptions) -> Dataset:
    with zipfile.ZipFile(path) as archive:
        names = [member.removesuffix(".npy") for member in archive.namelist()]
    fields = match_columns(names, options.columns, str(path))
    keys = [key for columns in fields.values() for key in columns]
    check_npz(path, keys)
    with np.load(path, allow_pickle=False) as stored:
        arrays = {key: stored[key] for key in keys}
    return read_log(Log(arrays, fields, str(path)), name, options)


def check_npz(path: Path, keys: Sequence[str] | None = None) -> None:
    """Refuse pickles and oversized arrays from their headers, among `keys` or else among all."""
    with zipfile.ZipFile(path) as archive:
        keys = keys or [member.removesuffix(".npy") for member in archive.namelist()]
        check_size(2 * sum(_declared_values(archive, key, path) for key in keys), path)


def _declared_values(archive: zipfile.ZipFile, key: str, path: Path) -> int:
    with archive.open(f"{key}.npy") as member:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(member)
    if dtype.hasobject:
        raise InputError(
            f"{path}: {key} holds pickled objects, which offbench never loads. Save plain arrays."
        )
    return math.prod(shape) * max(1, dtype.itemsize // 8)
