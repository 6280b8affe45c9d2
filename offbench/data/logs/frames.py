"""A pandas DataFrame as a log."""

import numpy as np
import pandas as pd

from offbench.data.dataset import Dataset
from offbench.data.logs.columns import match_columns
from offbench.data.logs.log import Log, read_log
from offbench.data.options import ReadOptions
from offbench.data.validation import check_rows


def read_frame(frame: pd.DataFrame, name: str, options: ReadOptions, source: str) -> Dataset:
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    frame = frame.rename(columns=str)
    fields = match_columns(list(frame.columns), options.columns, source)
    arrays = {
        column: frame[column].to_numpy() if field in ("episode", "time") else _numbers(frame[column], source)
        for field, columns in fields.items()
        for column in columns
    }
    return read_log(Log(arrays, fields, source), name, options)


def _numbers(cells: pd.Series, source: str) -> np.ndarray:
    """A column of numbers, or of one vector a cell."""
    check_rows(cells.notna().to_numpy(), f"{cells.name} is empty", source)
    values = cells.to_numpy()
    if values.dtype != object or not len(values):
        return values
    shapes = [np.shape(value) for value in values]
    check_rows(np.array([shape == shapes[0] for shape in shapes]), f"{cells.name} changes its width", source)
    return np.array(values.tolist())
