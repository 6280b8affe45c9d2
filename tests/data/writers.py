"""A dataset in each layout that offbench reads and does not write, as other tools would store it."""

import numpy as np
import pandas as pd

from offbench.data.episodes import episode_starts
from tests.samples import write_hdf5


def flat_arrays(data):
    arrays = {"observations": data.observations, "actions": data.actions, "rewards": data.rewards}
    arrays |= {"terminals": data.terminated, "timeouts": data.truncated}
    if data.discrete:
        arrays["actions"] = data.actions.astype(int)
    return arrays | ({"next_observations": data.next_observations} if data.has_next_observation.all() else {})


def frame(data):
    columns = {"episode": data.episode, "step": data.timestep}
    for key, array in flat_arrays(data).items():
        columns |= (
            {key: array} if array.ndim == 1 else {f"{key}_{n}": column for n, column in enumerate(array.T)}
        )
    return pd.DataFrame(columns)


def write_d3rlpy(data, path):
    arrays = {"version": b"2.1", "num_episodes": len(data.episode_lengths), "columns": [b"observations"]}
    flat = flat_arrays(data)
    for number, rows in enumerate(np.split(np.arange(len(data)), episode_starts(data.episode)[1:])):
        arrays |= {
            f"{key}_{number}": flat[key][rows].reshape(len(rows), -1)
            for key in ("observations", "actions", "rewards")
        }
        arrays[f"terminated_{number}"] = data.terminated[rows[-1]]
    write_hdf5(path, arrays)


def write_legacy_d3rlpy(data, path):
    arrays = {key: flat_arrays(data)[key] for key in ("observations", "actions", "rewards", "terminals")}
    write_hdf5(
        path,
        arrays | {"episode_terminals": data.terminated | data.truncated, "discrete_action": data.discrete},
    )


WRITERS = {
    "d4rl.hdf5": lambda data, path: write_hdf5(path, flat_arrays(data)),
    "arrays.npz": lambda data, path: np.savez(path, **flat_arrays(data)),
    "packed.npz": lambda data, path: np.savez_compressed(path, **flat_arrays(data)),
    "log.csv": lambda data, path: frame(data).to_csv(path),
    "log.parquet": lambda data, path: frame(data).set_index(["episode", "step"]).to_parquet(path),
    "d3rlpy.h5": write_d3rlpy,
    "legacy.h5": write_legacy_d3rlpy,
}
