"""Reading arrays out of an HDF5 file, and out of that file only."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from offbench.data.limits import check_size
from offbench.errors import InputError
from offbench.tasks.layout import leaves

MAX_TEXT_BYTES = 2**24


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    with h5py.File(path, "r") as file:
        is_external = lambda name, link: name if link.type == h5py.h5l.TYPE_EXTERNAL else None  # noqa: E731
        if name := file.id.links.visit(is_external, info=True):
            raise _elsewhere(f"{path}: {name.decode(errors='replace')}")
        yield file


def find_array(group: h5py.Group, key: str) -> h5py.Dataset:
    node = _find(group, key)
    if node.dtype.kind not in "biuf" or not node.shape:
        raise InputError(
            f"{_where(group, key)} is not an array of numbers. Store one flat vector a row: images and text "
            "are not supported."
        )
    if len(node.shape) > 2:
        raise InputError(
            f"{_where(group, key)} has shape {node.shape}, but offbench needs one flat vector a row. Images "
            "are not supported: encode them as vectors first."
        )
    return node


def find_arrays(group: h5py.Group, key: str) -> Any:
    """An array, or the arrays of a group by their paths, for a structured observation."""
    if not isinstance(group.get(key), h5py.Group):
        return find_array(group, key)
    return {path: find_array(group, node.name) for path, node in leaves(group[key])}


def check_declared_size(nodes: Iterable[Any], source: str) -> None:
    check_size(sum(math.prod(leaf.shape) for node in nodes for _, leaf in leaves(node)), source)


def read(node: Any, dtype: type = np.float32) -> Any:
    """HDF5 converts as it reads, so that a float64 file never exists in memory as float64."""
    if isinstance(node, dict):
        return {key: read(leaf, dtype) for key, leaf in node.items()}
    return np.asarray(node[()], dtype) if node.dtype.kind == "b" else node.astype(dtype)[()]


def read_arrays(group: h5py.Group, keys: Iterable[str]) -> dict[str, Any]:
    nodes = {
        key: find_arrays(group, key) if "observations" in key else find_array(group, key) for key in keys
    }
    check_declared_size(nodes.values(), group.file.filename)
    return {key: read(node) for key, node in nodes.items()}


def read_scalar(group: h5py.Group, key: str) -> Any:
    """A number, or text as a str."""
    node = _find(group, key)
    if node.size != 1 or node.dtype.itemsize > MAX_TEXT_BYTES:
        raise InputError(f"{_where(group, key)} is not a single value. Write the file again.")
    value = np.asarray(node[()]).item()
    return value.decode() if isinstance(value, bytes) else value


def _find(group: h5py.Group, key: str) -> h5py.Dataset:
    node = group.get(key)
    if node is None:
        raise InputError(f"{_where(group, key)} is missing. Add that field, or give another file.")
    if not isinstance(node, h5py.Dataset):
        raise InputError(f"{_where(group, key)} is a group. Store it as one array.")
    if node.is_virtual or node.external:
        raise _elsewhere(_where(group, key))
    return node


def _where(group: h5py.Group, key: str) -> str:
    path = key if key.startswith("/") else f"{group.name}/{key}"
    return f"{group.file.filename}: {path.lstrip('/')}"


def _elsewhere(where: str) -> InputError:
    return InputError(
        f"{where} points into another file, which offbench never follows. Store the data itself."
    )
