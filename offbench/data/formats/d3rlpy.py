"""d3rlpy's dumps. Neither layout stores an episode's final observation."""

import itertools
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from offbench.data.assembly import assemble, with_action_kind
from offbench.data.dataset import Dataset
from offbench.data.formats.hdf5 import check_declared_size, find_array, read, read_arrays, read_scalar
from offbench.data.options import ReadOptions
from offbench.data.stitching import stitch
from offbench.data.validation import as_flags, check_lengths
from offbench.errors import InputError
from offbench.tasks.layout import leaves


def is_legacy_d3rlpy(file: h5py.File) -> bool:
    """It passes for D4RL by its other keys."""
    return "episode_terminals" in file


def read_legacy_d3rlpy(file: h5py.File, name: str, options: ReadOptions) -> Dataset:
    arrays = read_arrays(file, ("observations", "actions", "rewards", "terminals", "episode_terminals"))
    ends = as_flags(arrays.pop("episode_terminals"), "episode_terminals", file.filename)
    terminals = as_flags(arrays["terminals"], "terminals", file.filename)
    check_lengths(
        {"observations": arrays["observations"], "terminals": terminals, "episode_terminals": ends},
        file.filename,
    )
    if options.discrete is None:
        options = replace(
            options, discrete="discrete_action" in file and bool(read_scalar(file, "discrete_action"))
        )
    # A failed episode can flag its last two rows as terminal, so terminals alone end nothing.
    arrays |= {"episode_ends": ends, "timeouts": ends & ~terminals}
    return assemble(arrays, name, replace(options, terminals_end_episodes=False), file.filename)


def is_d3rlpy(file: h5py.File) -> bool:
    return "num_episodes" in file and "columns" in file


def read_d3rlpy(file: h5py.File, name: str, options: ReadOptions) -> Dataset:
    episodes = [_find_episode(file, number) for number in range(read_scalar(file, "num_episodes"))]
    check_declared_size(episodes, file.filename)
    arrays = stitch(
        (_read_episode(file, number, nodes) for number, nodes in enumerate(episodes)), file.filename
    )
    actions = episodes[0]["actions"]
    return assemble(arrays, name, with_action_kind(actions.dtype, actions.shape, options), file.filename)


def _find_episode(file: h5py.File, number: int) -> dict[str, Any]:
    key = f"observations_{number}"
    parts = list(itertools.takewhile(lambda part: f"{key}_{part}" in file, itertools.count()))
    nodes = {
        "observations": {str(part): find_array(file, f"{key}_{part}") for part in parts}
        or find_array(file, key),
        "actions": find_array(file, f"actions_{number}"),
        "rewards": find_array(file, f"rewards_{number}"),
    }
    if len({len(node) for _, node in leaves(nodes)}) > 1:
        raise InputError(
            f"{file.filename}: the observations, actions and rewards of episode {number} differ in length. "
            "Write the dump again."
        )
    return nodes


def _read_episode(file: h5py.File, number: int, nodes: dict[str, Any]) -> dict[str, Any]:
    last = np.arange(len(nodes["rewards"]))[::-1] == 0
    terminated = bool(read_scalar(file, f"terminated_{number}"))
    return read(nodes) | {"terminals": last & terminated, "timeouts": last & (not terminated)}
