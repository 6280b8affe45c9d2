"""Minari's HDF5, Arrow and Parquet layouts: T+1 observations beside T actions, one episode at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from offbench.data.assembly import assemble, with_action_kind
from offbench.data.dataset import Dataset
from offbench.data.formats import arrow
from offbench.data.formats.hdf5 import check_declared_size, find_array, find_arrays, read
from offbench.data.formats.minari_metadata import Metadata, read_metadata
from offbench.data.limits import check_size
from offbench.data.options import ReadOptions
from offbench.data.stitching import rows_of, stitch
from offbench.data.validation import as_flags
from offbench.errors import InputError
from offbench.tasks.layout import leaves, natural_order

DATA_FILE = "main_data.hdf5"
STEP_FIELDS = ("actions", "rewards", "terminations", "truncations")

Episodes = Iterable[tuple[str, dict[str, Any]]]


def is_minari(file: h5py.File) -> bool:
    return "episode_0" in file


def read_minari_hdf5(file: h5py.File, name: str, options: ReadOptions) -> Dataset:
    metadata = read_metadata(Path(file.filename).parent)
    keys = sorted((key for key in file if re.fullmatch(r"episode_[0-9]+", key)), key=natural_order)
    nodes = {
        key: {"observations": find_arrays(file[key], "observations")}
        | {field: find_array(file[key], field) for field in STEP_FIELDS}
        for key in keys
    }
    check_declared_size(nodes.values(), file.filename)
    if metadata.action_space.type is None:  # Minari 0.4 has no metadata.json.
        actions = nodes[keys[0]]["actions"]
        options = with_action_kind(actions.dtype, actions.shape, options)
    return _assemble(
        ((key, read(each)) for key, each in nodes.items()), metadata, name, options, file.filename
    )


def read_minari_arrow(folder: Path, name: str, options: ReadOptions) -> Dataset:
    metadata = read_metadata(folder)
    numbered = sorted((path for path in folder.iterdir() if path.name.isdecimal()), key=natural_order)
    parts = {
        path.name: sorted(path.glob(f"*.{metadata.data_format}"), key=natural_order) for path in numbered
    }
    check_size(sum(arrow.declared_values(file) for files in parts.values() for file in files), folder)

    def episodes() -> Iterator[tuple[str, dict[str, Any]]]:
        for number, files in parts.items():
            columns = arrow.read_columns(files, ("observations", *STEP_FIELDS), f"{folder}, episode {number}")
            # Every column has T+1 rows here. The last action, reward and flags are padding.
            yield f"episode {number}", columns | {field: columns[field][:-1] for field in STEP_FIELDS}

    return _assemble(episodes(), metadata, name, options, str(folder))


def _assemble(
    episodes: Episodes, metadata: Metadata, name: str, options: ReadOptions, source: str
) -> Dataset:
    arrays = stitch((_transitions(fields, f"{source}, {label}") for label, fields in episodes), source)
    if options.discrete is None:
        options = replace(options, discrete=metadata.action_space.type == "Discrete")
    dataset = assemble(
        arrays, metadata.dataset_id or name, replace(options, terminals_end_episodes=False), source
    )
    if metadata.total_steps not in (None, len(dataset)):
        raise InputError(
            f"{source} has {len(dataset):,} steps, but metadata.json declares {metadata.total_steps:,}. "
            "Download the dataset again."
        )
    dataset = replace(dataset, declared_bounds=metadata.action_space.bounds(dataset.action_dim))
    if (task := metadata.task(dataset)) is None:
        return dataset
    # Minari marks every episode's end, so long episodes are no sign of missing flags.
    fits_the_limit = dataset.episode_lengths.max() <= (task.time_limit or len(dataset))
    return replace(dataset, task=task, comparable_returns=bool(fits_the_limit))


def _transitions(fields: dict[str, Any], source: str) -> dict[str, Any]:
    states = fields["observations"]
    for _, part in leaves(states):
        for field in STEP_FIELDS:
            if len(fields[field]) != len(part) - 1:
                raise InputError(
                    f"{source}: {field} has {len(fields[field])} rows beside {len(part)} observations, where "
                    "Minari stores one fewer. Download or write the dataset again."
                )
    terminals = as_flags(fields["terminations"], "terminations", source)
    last = np.arange(len(terminals))[::-1] == 0
    return {
        "observations": rows_of(states, slice(-1)),
        "next_observations": rows_of(states, slice(1, None)),
        "actions": fields["actions"],
        "rewards": fields["rewards"],
        "terminals": terminals,
        "timeouts": last & as_flags(fields["truncations"], "truncations", source),
        "episode_ends": last,
    }
