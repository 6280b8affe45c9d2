"""Datasets from arrays and tables that a user already holds. They are copied, never shared."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from offbench.data.assembly import assemble, with_action_kind
from offbench.data.dataset import Dataset
from offbench.data.logs.frames import read_frame
from offbench.data.options import ReadOptions
from offbench.data.summary import announce
from offbench.data.validation import as_matrix
from offbench.settings import Count, checked


def dataset_from_arrays(arrays: dict[str, Any], name: str, options: ReadOptions) -> Dataset:
    given = {key: copy.deepcopy(value) for key, value in arrays.items() if value is not None}
    shape = as_matrix(given["actions"], "actions", name).shape
    return announce(
        assemble(given, name, with_action_kind(np.asarray(given["actions"]).dtype, shape, _checked(options)))
    )


def dataset_from_frame(frame: pd.DataFrame, name: str, options: ReadOptions) -> Dataset:
    return announce(read_frame(frame, name, _checked(options), name))


def _checked(options: ReadOptions) -> ReadOptions:
    return replace(options, time_limit=checked("time_limit", options.time_limit, Count | None))
