"""Loading a dataset, from whatever names it or holds it."""

import os
from typing import Any
from weakref import WeakKeyDictionary

from offbench.catalog.lookup import FAMILIES, find_dataset, find_task
from offbench.data.dataset import Dataset
from offbench.data.options import DEFAULTS, Columns, ReadOptions, checked_options
from offbench.data.reading import InMemory
from offbench.errors import InputError
from offbench.files import PathLike, as_path
from offbench.runs.record import DataSource
from offbench.settings import check_keywords

DatasetLike = Dataset | PathLike | InMemory
SOURCES: WeakKeyDictionary[Dataset, DataSource] = WeakKeyDictionary()
"""Where each dataset was read from. It is no field, which a changed copy would wrongly keep."""


def load_dataset(
    dataset: DatasetLike,
    env: str | None = None,
    *,
    columns: Columns | None = None,
    time_limit: int | None = None,
    num_envs: int | None = None,
    discrete: bool | None = None,
    d4rl_compat: bool = False,
    **unknown: Any,
) -> Dataset:
    """Load a dataset, and log what is odd about it.

    `dataset` is a D4RL, Minari, OGBench or built-in name, a path, a DataFrame, a dict of arrays, or a list
    with such a dict for each episode. `env` is a benchmark's name or a Gymnasium id. It supplies the task,
    and never names the dataset. `columns` maps fields to the names that the data has for them. `time_limit`
    ends episodes in data with no timeouts. `num_envs` is the number of parallel environments whose steps the
    data holds. `d4rl_compat` gives exactly the rows of `d4rl.qlearning_dataset`.
    """
    check_keywords(unknown, load_dataset)
    task = None if env is None else find_task(env)
    options = checked_options(time_limit, discrete, columns, d4rl_compat, num_envs)
    if not isinstance(dataset, Dataset):
        found = find_dataset(dataset, task, options).log_warnings()
        if isinstance(dataset, str | os.PathLike):
            SOURCES[found] = _source(dataset, env, options)
        return found
    if options != DEFAULTS:
        raise InputError("That dataset is already loaded. Give the reading options where it is first read.")
    return dataset.with_task(task).log_warnings(after=dataset) if task else dataset


def _source(given: PathLike, env: str | None, options: ReadOptions) -> DataSource:
    is_name = isinstance(given, str) and (given in FAMILIES or not as_path(given).exists())
    reading = {key: value for key, value in vars(options).items() if value != getattr(DEFAULTS, key)}
    return DataSource(str(given if is_name else as_path(given).absolute()), env, reading)
