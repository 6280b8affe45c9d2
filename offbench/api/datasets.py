"""Datasets and environments by name."""

import logging
from pathlib import Path

import gymnasium

from offbench.catalog.lookup import BENCHMARK_TASKS, find_dataset, find_task
from offbench.data.dataset import Dataset
from offbench.data.formats.native import write_native
from offbench.data.summary import list_warnings
from offbench.files import PathLike, check_new_file
from offbench.tasks.environments import clip_actions, make_registered, make_task_env

log = logging.getLogger(__name__)


def load_dataset(dataset: Dataset | PathLike, env: str | None = None) -> Dataset:
    """Load a D4RL name, a Minari id, a built-in name or a path, and log what is odd about it.

    `env` is a benchmark's name or a Gymnasium id. It supplies the task, and never names the dataset.
    """
    task = None if env is None else find_task(env)
    if isinstance(dataset, Dataset):
        return dataset.with_task(task) if task else dataset
    loaded = find_dataset(dataset, task)
    for warning in list_warnings(loaded):
        log.warning(warning)
    return loaded


def save_dataset(dataset: Dataset, path: PathLike) -> None:
    """Write a new HDF5 file in D4RL's layout, with the dataset's task and origin."""
    path = Path(path).expanduser()
    check_new_file(path)
    write_native(dataset, path)


def make_env(name: str) -> gymnasium.Env:
    """The environment that a benchmark is scored in, which clips actions; or a stock Gymnasium id."""
    if name in BENCHMARK_TASKS:
        return clip_actions(make_task_env(BENCHMARK_TASKS[name]))
    return make_registered(name)
