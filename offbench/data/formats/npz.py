"""NumPy's `.npz`, with one array a field under any of its usual names."""

import math
import zipfile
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
    with np.load(path, allow_pickle=False) as archive:
        fields = match_columns(archive.files, options.columns, str(path))
        keys = [key for names in fields.values() for key in names]
        check_size(2 * sum(_declared_values(archive.zip, key, path) for key in keys), path)
        arrays = {key: archive[key] for key in keys}
    return read_log(Log(arrays, fields, str(path)), name, options)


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
