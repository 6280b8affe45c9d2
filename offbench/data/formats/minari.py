"""Minari's HDF5 layout: one group an episode, with T+1 observations beside T actions."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import msgspec
import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.formats.hdf5 import read_arrays
from offbench.data.validation import as_flags, as_matrix, as_vector
from offbench.errors import InputError
from offbench.tasks.task import Bounds

DATA_FILE = "main_data.hdf5"


@dataclass(frozen=True)
class _Metadata:
    dataset_id: str | None = None
    total_steps: int | None = None
    action_space: str = "{}"


@dataclass(frozen=True)
class _Space:
    type: str | None = None
    low: tuple[float, ...] | float = ()
    high: tuple[float, ...] | float = ()


def is_minari(file: h5py.File) -> bool:
    return "episode_0" in file


def read_minari(file: h5py.File, name: str) -> Dataset:
    metadata, actions = _read_metadata(Path(file.filename).with_name("metadata.json"))
    keys = sorted((key for key in file if re.fullmatch(r"episode_\d+", key)), key=lambda key: int(key[8:]))
    episodes = [_read_episode(file[key], f"{file.filename}, {key}") for key in keys]
    if len({(episode["observations"].shape[1], episode["actions"].shape[1]) for episode in episodes}) > 1:
        raise InputError(f"{file.filename}: its episodes differ in width. Keep one environment to a dataset.")
    arrays = {key: np.concatenate([episode.pop(key) for episode in episodes]) for key in list(episodes[0])}
    dataset = assemble(
        arrays, metadata.dataset_id or name, source=file.filename, discrete=actions.type == "Discrete"
    )
    if metadata.total_steps not in (None, len(dataset)):
        raise InputError(
            f"{file.filename} has {len(dataset):,} steps, but metadata.json declares "
            f"{metadata.total_steps:,}. Download the dataset again."
        )
    limits = np.array([np.ravel(actions.low), np.ravel(actions.high)])
    if limits.shape == (2, dataset.action_dim) and np.isfinite(limits).all():
        return replace(dataset, declared_bounds=Bounds(*map(tuple, limits.tolist())))
    return dataset


def _read_metadata(path: Path) -> tuple[_Metadata, _Space]:
    if not path.exists():
        return _Metadata(), _Space()
    try:
        # The standard parser, because Minari writes a bare Infinity.
        metadata = msgspec.convert(json.loads(path.read_bytes()), _Metadata)
        return metadata, msgspec.convert(json.loads(metadata.action_space), _Space)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}. Download the dataset again.") from None


def _read_episode(group: h5py.Group, source: str) -> dict[str, np.ndarray]:
    raw = read_arrays(group, "observations", "actions", "rewards", "terminations", "truncations")
    states = as_matrix(raw.pop("observations"), "observations", source)
    for field, column in raw.items():
        if len(column) != len(states) - 1:
            raise InputError(
                f"{source}: {field} has {len(column)} rows beside {len(states)} observations, where Minari "
                "stores one fewer. Download or write the dataset again."
            )
    terminals = as_flags(raw["terminations"], "terminations", source)
    timeouts = as_flags(raw["truncations"], "truncations", source)
    timeouts[-1:] |= ~terminals[-1:]
    if (early := np.flatnonzero((terminals | timeouts)[:-1])).size:
        raise InputError(
            f"{source}: row {early[0]} ends the episode, but more rows follow. Store one episode a group."
        )
    return {
        "observations": states[:-1],
        "next_observations": states[1:],
        "actions": as_matrix(raw["actions"], "actions", source),
        "rewards": as_vector(raw["rewards"], "rewards", source),
        "terminals": terminals,
        "timeouts": timeouts,
    }
