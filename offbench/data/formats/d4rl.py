"""D4RL's flat HDF5 layout."""

from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from offbench.data.assembly import assemble, with_action_kind
from offbench.data.dataset import Dataset
from offbench.data.formats.hdf5 import read_arrays
from offbench.data.formats.qlearning import qlearning_rows
from offbench.data.options import ReadOptions

PAIRS = ("observations", "actions")
REQUIRED = (*PAIRS, "rewards", "terminals")
OPTIONAL = ("next_observations", "timeouts")
ANTMAZE_NOTE = "This looks like antmaze, which does not reset at a terminal: only timeouts end episodes."


def read_d4rl(file: h5py.File, name: str, options: ReadOptions) -> Dataset:
    present = [key for key in (*REQUIRED, *OPTIONAL) if key in file]
    bare = set(present) <= set(PAIRS) and not options.d4rl_compat
    arrays = read_arrays(file, dict.fromkeys([*(PAIRS if bare else REQUIRED), *present]))
    options = with_action_kind(file["actions"].dtype, file["actions"].shape, options)
    notes: tuple[str, ...] = ()
    if options.terminals_end_episodes and _is_antmaze(arrays):
        options, notes = replace(options, terminals_end_episodes=False), (ANTMAZE_NOTE,)
    dataset = (qlearning_rows if options.d4rl_compat else assemble)(arrays, name, options, file.filename)
    return dataset.with_notes(*notes)


def _is_antmaze(arrays: dict[str, Any]) -> bool:
    return (
        "timeouts" in arrays
        and "next_observations" not in arrays
        and (np.shape(arrays["observations"])[1:], arrays["actions"].shape[1:]) == ((29,), (8,))
        and np.array_equal(arrays["rewards"].ravel(), arrays["terminals"].ravel())
    )
