"""A D4RL name to its dataset, from D4RL's own cache or a checked download."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from offbench.catalog.d4rl import antmaze, locomotion, manipulation, maze2d
from offbench.catalog.d4rl.checksums import SHA256
from offbench.catalog.download import download_once, is_whole_hdf5
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.data.reading import read_dataset
from offbench.files import as_path, file_sha256
from offbench.tasks.task import Task

BASE_URL = "http://rail.eecs.berkeley.edu/datasets/offline_rl/"
ENTRIES = {
    name: entry for family in (locomotion, maze2d, antmaze, manipulation) for name, entry in family.entries()
}
ENV_IDS = {name: entry.task.env_id for name, entry in ENTRIES.items()}


def task(name: str) -> Task:
    return replace(ENTRIES[name].task, d4rl_name=name)


def cached_path(name: str) -> Path:
    folder = as_path(os.environ.get("D4RL_DATASET_DIR") or "~/.d4rl/datasets")
    return folder / PurePosixPath(ENTRIES[name].path).name


def is_local(name: str) -> bool:
    return cached_path(name).exists()


def fetch(name: str) -> Path:
    path = cached_path(name)
    download_once(_url(ENTRIES[name].path), path, is_whole_hdf5, SHA256.get(path.name))
    return path


def load(name: str, options: ReadOptions) -> Dataset:
    entry, path = ENTRIES[name], fetch(name)
    quirks = {
        name: getattr(entry, name) for name in ("terminals_end_episodes", "largest_move", "has_timeouts")
    }
    options = replace(options, **quirks)
    dataset = read_dataset(path, options, name).with_notes(*entry.notes)
    if path.name in SHA256 and file_sha256(path) != SHA256[path.name]:
        dataset = dataset.with_notes(
            f"{path} does not have the published checksum of {name}, so results may not compare with "
            "published ones. Move it away to download the original."
        )
    return replace(dataset, comparable_returns=entry.comparable_returns)


def _url(path: str) -> str:
    mirror = os.environ.get("OFFBENCH_D4RL_URL") or BASE_URL
    if "{file}" in mirror:
        return mirror.replace("{file}", PurePosixPath(path).name)
    return f"{mirror.rstrip('/')}/{path}"
