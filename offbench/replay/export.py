"""Stored rows as a Dataset."""

import numpy as np
from torch import Tensor

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.replay.rows import unpack
from offbench.tasks.task import Task


def as_dataset(table: Tensor, place: Tensor, task: Task, name: str) -> Dataset:
    """Episodes come out end to end. One that stops without a terminal, for any reason, is truncated."""
    places, order = place.cpu().sort()
    rows = unpack(table.cpu()[order], task.observation_dim)
    keys = ("observations", "actions", "rewards", "next_observations", "terminals")
    arrays = {key: column.contiguous().numpy() for key, column in zip(keys, rows, strict=True)}
    arrays["timeouts"] = np.r_[np.diff(places.numpy()) != 1, True] & ~arrays["terminals"]
    return assemble(arrays, name, ReadOptions(discrete=task.discrete)).with_task(task)
