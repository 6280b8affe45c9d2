"""d3rlpy's legacy dumps. They pass for D4RL by their keys, but episodes end at `episode_terminals`."""

from dataclasses import replace

import h5py
import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.formats.hdf5 import read_array, read_arrays
from offbench.data.validation import as_flags, check_lengths


def is_legacy_d3rlpy(file: h5py.File) -> bool:
    return "episode_terminals" in file


def read_legacy_d3rlpy(file: h5py.File, name: str) -> Dataset:
    arrays = read_arrays(file, "observations", "actions", "rewards", "terminals")
    ends = as_flags(read_array(file, "episode_terminals"), "episode_terminals", file.filename)
    check_lengths(arrays | {"episode_terminals": ends}, file.filename)
    # A failed episode can flag its last two rows as terminal, so terminals alone end nothing.
    dataset = assemble(
        arrays | {"timeouts": ends},
        name,
        source=file.filename,
        discrete="discrete_action" in file and bool(np.all(file["discrete_action"][()])),
        terminals_end_episodes=False,
    )
    return replace(dataset, truncated=dataset.truncated & ~dataset.terminated)
