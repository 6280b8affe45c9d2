"""Damaged, oversized and overreaching files."""

import contextlib
import io
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import offbench
from offbench import InputError
from offbench.data import limits
from offbench.data.summary import summarize
from tests.data.writers import WRITERS, flat_arrays, frame
from tests.samples import dataset, write_hdf5

DATA = dataset([[1, 2, 3], [4, 5]], terminal=[1])
ALL_WRITERS = WRITERS | {
    "ours.hdf5": offbench.save_dataset,
    "set-v0/data/main_data.hdf5": lambda data, path: offbench.save_dataset(data, path.parents[1], "minari"),
    "set-v0/data/metadata.json": lambda data, path: offbench.save_dataset(data, path.parents[1], "minari"),
}


@pytest.mark.parametrize("name", ALL_WRITERS)
def test_a_mutated_or_cut_file_gives_a_result_or_a_message_that_names_it(name):
    path, rng, refusals = Path(name), np.random.default_rng(0), []
    ALL_WRITERS[name](DATA, path)
    original = np.frombuffer(path.read_bytes(), np.uint8)
    for trial in range(60):
        damaged = original[: rng.integers(len(original))] if trial % 4 == 0 else original.copy()
        if trial % 4:
            damaged[rng.choice(np.flatnonzero(original), 2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        try:
            summarize(offbench.load_dataset(path))
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert [message for message in refusals if path.parts[0] not in message or "\n" in message] == []


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("big.npz", "rewards .* at row 3"),
        ("big.csv", "rewards .* on line 5"),
        ("big.parquet", "rewards .* at row 3"),
    ],
)
def test_a_value_too_large_for_float32_is_named(name, place):
    rewards = np.array([0, 0, 0, 1e39, 0])
    np.savez("big.npz", **flat_arrays(DATA) | {"rewards": rewards})
    frame(DATA).assign(rewards=rewards).to_csv("big.csv")
    frame(DATA).assign(rewards=rewards).to_parquet("big.parquet")
    with pytest.raises(InputError, match=f"{name}: {place}"):
        offbench.load_dataset(name)


def declare_hdf5(path, keys):
    with h5py.File(path, "w") as file:
        # The first array alone would fit, so it shows whether reading began before the check.
        for rows, key in zip([10**7] + [10**13] * 9, keys, strict=False):
            file.create_dataset(key, (rows,), np.float32, chunks=(1000,))


def declare_npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        for key in ("observations", "actions"):
            header = io.BytesIO()
            np.lib.format.write_array_header_1_0(
                header, {"shape": (10**13,), "fortran_order": False, "descr": "<f4"}
            )
            archive.writestr(f"{key}.npy", header.getvalue())


@pytest.mark.parametrize(
    ("name", "declare"),
    [
        ("d4rl.hdf5", lambda path: declare_hdf5(path, ("observations", "actions", "rewards", "terminals"))),
        (
            "minari.hdf5",
            lambda path: declare_hdf5(
                path,
                [
                    f"episode_0/{key}"
                    for key in ("observations", "actions", "rewards", "terminations", "truncations")
                ],
            ),
        ),
        ("arrays.npz", declare_npz),
    ],
)
def test_a_small_file_that_declares_too_much_is_refused_before_any_allocation(name, declare):
    declare(name)
    with contextlib.suppress(InputError):
        offbench.load_dataset(name)  # Imports allocate too.
    tracemalloc.start()
    with pytest.raises(InputError, match=f"{name} declares .* GB"):
        offbench.load_dataset(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_a_parquet_file_is_judged_by_its_values_and_not_its_bytes(monkeypatch):
    pyarrow.parquet.write_table(
        pyarrow.table({"obs": np.zeros(10**6), "action": np.zeros(10**6)}), "log.parquet"
    )
    monkeypatch.setattr(limits, "MEMORY_FACTOR", 10**7)
    with pytest.raises(InputError, match="declares 4,000,000 values"):
        offbench.load_dataset("log.parquet")


@pytest.mark.parametrize("kind", ["link", "soft link to a link", "virtual", "external storage"])
def test_another_file_is_never_followed(kind):
    write_hdf5("secret.hdf5", {"rewards": np.ones(5, np.float32)})
    with h5py.File(write_hdf5("data.hdf5", flat_arrays(DATA)), "r+") as file:
        del file["rewards"]
        if kind == "link":
            file["rewards"] = h5py.ExternalLink("secret.hdf5", "rewards")
        elif kind == "soft link to a link":
            file["infos/there"], file["rewards"] = (
                h5py.ExternalLink("secret.hdf5", "/"),
                h5py.SoftLink("/infos/there/rewards"),
            )
        elif kind == "virtual":
            layout = h5py.VirtualLayout((5,), np.float32)
            layout[:] = h5py.VirtualSource("secret.hdf5", "rewards", (5,))
            file.create_virtual_dataset("rewards", layout)
        else:
            file.create_dataset("rewards", (5,), np.uint8, external=[("secret.hdf5", 0, 5)])
    with pytest.raises(InputError, match="points into another file"):
        offbench.load_dataset("data.hdf5")


def test_nothing_is_unpickled():
    np.savez("objects.npz", **flat_arrays(DATA) | {"rewards": np.array([{}] * 5)})
    with pytest.raises(InputError, match="rewards holds pickled objects"):
        offbench.load_dataset("objects.npz")
    frame(DATA).to_pickle("log.pkl")
    with pytest.raises(InputError, match="never loads a pickle"):
        offbench.load_dataset("log.pkl")
