"""D4RL's locomotion datasets, from D4RL's own cache or a checked download."""

import os
from dataclasses import replace
from pathlib import Path

import pooch

from offbench.catalog.download import download
from offbench.data.dataset import Dataset
from offbench.data.reading import read_dataset
from offbench.tasks.known import HALFCHEETAH, HOPPER, WALKER2D
from offbench.tasks.task import Task

BASE_URL = "http://rail.eecs.berkeley.edu/datasets/offline_rl/"
ROBOTS = {"halfcheetah": HALFCHEETAH, "hopper": HOPPER, "walker2d": WALKER2D}

# From TensorFlow Datasets' checksums.tsv.
SHA256 = {
    "halfcheetah-expert-v2": "d9fe53bb994eb1e20a99b4fa3412cd76a1bb7966a7ff55e0fcbdd6081bd2965f",
    "halfcheetah-full-replay-v2": "27fdf7ea86e5a2cbd24d611ae9e703c86ec2e8e52823abc69dd9af6afb3a36c0",
    "halfcheetah-medium-expert-v2": "015db75dae5bbe8e94029b71fa0bafc2073365df0c94744e71031189f3f79c06",
    "halfcheetah-medium-replay-v2": "48d494a4770c11f48260736dec090b78bdca8375647ed4d24bfa5b6610c7f683",
    "halfcheetah-medium-v2": "41324e8487a9556d8cfa4538827f8937f4d63dae3030825ebc9f3a726ed08ca0",
    "halfcheetah-random-v2": "25407aef85b5d16c0f36b4149341edb4acc6a9e88c1db529b2de19e7464874ba",
    "hopper-expert-v2": "92b6e50b843db73f7ec8d612355865507d91a5579eeecb16cdb189f132e08124",
    "hopper-full-replay-v2": "5170f32be7b3e5736c5d79e1cbd974ddc96c01a7a510b24f73f60a719d95856a",
    "hopper-medium-expert-v2": "3c599b8c9576dd1df13fd36a48b9c7e9a0ec9ce4a2db4fe836f7712a640b1d00",
    "hopper-medium-replay-v2": "3ebbc1b9b0e98188923bd2cc0fb80541980e8c6a0ebdb8139910b0aa0bde1646",
    "hopper-medium-v2": "828ab916d1ff570ac0655af7d29390b652a6f2f4bbd05b311ac91d57fe38576c",
    "hopper-random-v2": "c1a6802d629ded1800c0b139b51a6322b95d68845de7c2da6922ed297445ccc7",
    "walker2d-expert-v2": "2985dc3d436a8baa10e8f43f946fe1d7c6337a4e4fbc65def70618093b18c59a",
    "walker2d-full-replay-v2": "f2720f9d27b2acef6ec9a7d9ad3b80b6c2078ad4467cee668a81e3b3c80bcf2a",
    "walker2d-medium-expert-v2": "6b8d7f868c45bbaedf460be797fb7271b46dee6ebe45fe7a64319f2005b59a04",
    "walker2d-medium-replay-v2": "e75de96a4f77acf7d4e0d6fdf0d7ccb177c26c44bb4388e4fd99f543ccfa18db",
    "walker2d-medium-v2": "cf00f43add04c17fdfc2958dd581dea0851b2e5bedbe6fda073758a8f841aeda",
    "walker2d-random-v2": "4e863bb6090cf4a461548bd470564b32f1ae5b32ef3085f816b2ede7f092e7fa",
}

TASKS: dict[str, Task] = {name: ROBOTS[name.partition("-")[0]] for name in SHA256}


def cached_path(name: str) -> Path:
    folder = Path(os.environ.get("D4RL_DATASET_DIR") or "~/.d4rl/datasets").expanduser()
    return folder / f"{name.removesuffix('-v2').replace('-', '_')}-v2.hdf5"


def is_local(name: str) -> bool:
    return cached_path(name).exists()


def load(name: str, task: Task) -> Dataset:
    path = cached_path(name)
    if not path.exists():
        base = os.environ.get("OFFBENCH_D4RL_URL") or BASE_URL
        download(f"{base.rstrip('/')}/gym_mujoco_v2/{path.name}", path, SHA256[name])
    dataset = read_dataset(path, task, name)
    if pooch.file_hash(str(path)) == SHA256[name]:
        return dataset
    note = (
        f"{path} does not have the published checksum of {name}, so results may not compare with "
        "published ones. Move it away to download the original."
    )
    return replace(dataset, notes=(*dataset.notes, note))
