"""Datasets and environments by name."""

import logging
from typing import Literal

import gymnasium
import numpy as np

from offbench.catalog import minari
from offbench.catalog.loading import load_dataset as load_dataset
from offbench.catalog.lookup import FAMILIES, find_task
from offbench.data.dataset import Dataset
from offbench.data.formats.minari_writer import write_minari
from offbench.data.formats.native import reading_advice, write_native
from offbench.errors import InputError
from offbench.files import PathLike, as_path, check_new_file
from offbench.settings import Whole, checked
from offbench.tasks.environments import make_registered, make_task_env
from offbench.tasks.task import LEGACY

log = logging.getLogger(__name__)

Format = Literal["d4rl", "minari"]


def save_dataset(dataset: Dataset, path: PathLike, to: Format = "d4rl", *, trim: bool = False) -> None:
    """Write a new HDF5 file in D4RL's layout, with the dataset's task and origin, or a new Minari folder.

    `trim` drops the rows that have no next observation, which Minari cannot hold.
    """
    path, to = as_path(path), checked("to", to, Format)
    check_new_file(path)
    if trim and not dataset.has_next_observation.all():
        if not dataset.has_next_observation.any():
            raise InputError(f"No row of {dataset.origin.label} has a next observation. Leave out --trim.")
        log.warning(
            "Dropped %s rows that have no next observation.", f"{(~dataset.has_next_observation).sum():,}"
        )
        trimmed = dataset.select(np.flatnonzero(dataset.has_next_observation))
        dataset = trimmed.with_closed_episodes() if dataset.has_whole_episodes else trimmed
    if to == "minari":
        write_minari(dataset, path, minari.id_of(path))
        return
    write_native(dataset, path)
    if advice := reading_advice(dataset):
        log.warning(advice)


def make_env(
    name: str,
    *,
    observation_delay: int = 0,
    action_delay: int = 0,
    augment: bool = False,
    render_mode: str | None = None,
) -> gymnasium.Env:
    """The environment that a benchmark is scored in, or a stock Gymnasium id.

    `legacy/` before a name gives the old gym package's environment, behind Gymnasium's interface. Under a
    delay, `augment` appends to each observation the actions whose effect it does not yet show. `render_mode`
    is Gymnasium's, such as "rgb_array" or "human".
    """
    delays = (
        checked("observation_delay", observation_delay, Whole),
        checked("action_delay", action_delay, Whole),
    )
    render_mode = checked("render_mode", render_mode, str | None)
    if any(delays) or name.removeprefix(LEGACY) in FAMILIES:
        return make_task_env(find_task(name).delayed(*delays, augment), render_mode)
    return make_registered(name, render_mode)
