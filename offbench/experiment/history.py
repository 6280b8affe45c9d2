"""The setting `history`: a dataset in which each observation has the ones before it at its side."""

from dataclasses import dataclass, replace
from typing import Annotated
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Meta

from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.runs.record import Experiment
from offbench.settings import added
from offbench.tasks.history import TaskWithHistory

_MADE = WeakKeyDictionary[Dataset, dict[int, Dataset]]()
"""The trials of a stack share their rows only if they have the very same dataset."""


@dataclass(frozen=True)
class History:
    history: Annotated[int, Meta(ge=1, le=256, description="a whole number from 1 to 256")] = added(1)


def with_history(dataset: Dataset, frames: int) -> Dataset:
    """The newest comes first, and an episode's first stands in for those before it, as in `WithHistory`.

    Rows whose earlier observations a subset lacks are left out.
    """
    if frames == 1:
        return dataset
    made = _MADE.setdefault(dataset, {})
    if frames not in made:
        made[frames] = _stacked(dataset, frames)
    return made[frames]


def history_of(experiment: Experiment) -> int:
    """An agent's own setting of that name is not among the added ones."""
    return int(experiment.config.get("history", 1)) if "history" in experiment.added_settings else 1


def unbroken_rows_before(dataset: Dataset) -> np.ndarray:
    """For each row, how many of its episode's come right before it."""
    follows = np.r_[False, (np.diff(dataset.episode) == 0) & (np.diff(dataset.timestep) == 1)]
    rows = np.arange(len(dataset))
    return rows - np.maximum.accumulate(np.where(follows, 0, rows))


def _stacked(dataset: Dataset, frames: int) -> Dataset:
    needed = np.minimum(dataset.timestep, frames - 1)
    rows = np.flatnonzero(unbroken_rows_before(dataset) >= needed)
    if not needed[rows].any():
        raise InputError(
            f"No row of {dataset.origin.label} comes with the {frames - 1} before it. Use data with whole "
            "episodes, as `distill --unit episode` keeps them, or leave out history."
        )
    earlier = rows[:, None] - np.minimum(np.arange(frames), needed[rows, None])
    observations = dataset.observations[earlier].reshape(len(rows), -1)
    kept = dataset.select(rows) if len(rows) < len(dataset) else dataset
    return replace(
        kept,
        observations=observations,
        next_observations=np.hstack([kept.next_observations, observations[:, : -dataset.observation_dim]]),
        task=dataset.task and TaskWithHistory.of(dataset.task, frames),
    )
