"""D4RL's flat HDF5 layout."""

from dataclasses import replace

import h5py
import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.formats.hdf5 import read_arrays

REQUIRED = ("observations", "actions", "rewards", "terminals")
OPTIONAL = ("next_observations", "timeouts")
ANTMAZE_NOTE = "This looks like antmaze, which does not reset at a terminal: only timeouts end episodes."


def read_d4rl(file: h5py.File, name: str, time_limit: int | None) -> Dataset:
    arrays = read_arrays(file, *REQUIRED, *(key for key in OPTIONAL if key in file))
    antmaze = _is_antmaze(arrays)
    dataset = assemble(
        arrays,
        name,
        source=file.filename,
        time_limit=time_limit,
        discrete=file["actions"].dtype.kind in "biu" and file["actions"].shape[1:] in ((), (1,)),
        terminals_end_episodes=not antmaze,
    )
    return replace(dataset, notes=(*dataset.notes, ANTMAZE_NOTE)) if antmaze else dataset


def _is_antmaze(arrays: dict[str, np.ndarray]) -> bool:
    return (
        "timeouts" in arrays
        and "next_observations" not in arrays
        and (arrays["observations"].shape[1:], arrays["actions"].shape[1:]) == ((29,), (8,))
        and np.array_equal(arrays["rewards"].ravel(), arrays["terminals"].ravel())
    )
