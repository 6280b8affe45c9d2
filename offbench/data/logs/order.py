"""Putting a log's rows in time order, episode by episode, and finding the gaps."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from offbench.data.validation import check_rows
from offbench.errors import InputError
from offbench.tasks.layout import natural_order

GAP = 1.5
"""A longer interval than this many usual ones has a row missing."""

Clocks = Mapping[str, tuple[str, np.ndarray]]
"""Those of `episode`, `step` and `time` that a log has, each with its column's name and values."""


def put_in_order(clocks: Clocks, source: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The rows in their order, which of the ordered rows end an episode, and notes."""
    for column, values in clocks.values():
        if values.size != len(values):
            raise InputError(f"{source}: {column} has shape {values.shape}. Store one value a row.")
        check_rows(~pd.isna(values).ravel(), f"{column} is empty", source)
    ticks = {field: _ticks(*clocks[field], source) for field in ("step", "time") if field in clocks}
    main = next(iter(ticks.values()), None)
    if "episode" in clocks:
        episode = _ranks(clocks["episode"][1].ravel())
        order = np.lexsort([episode] if main is None else [main, episode])
    else:
        assert main is not None
        episode, order = np.zeros(len(main), np.int64), np.arange(len(main))
        if (np.diff(main) < 0).all():  # Newest first.
            order = order[::-1]

    ends, notes = np.diff(episode[order]) != 0, []
    for field, values in ticks.items():
        column, interval = clocks[field][0], np.diff(values[order])
        if values is main:
            repeated = ~ends & (interval == 0)
            if field == "step" and "episode" not in clocks:
                repeated &= _is_past_the_start(values[order])
            unique = np.ones(len(order), bool)
            unique[order[1:][repeated]] = False
            remedy = "Remove repeated rows, or name the episodes' column with --column episode=NAME."
            check_rows(unique, f"{column} repeats a value within its episode", source, remedy)
        forward = interval[~ends & (interval > 0)]
        usual = (forward.min() if field == "step" else np.median(forward)) if forward.size else np.inf
        gaps = ~ends & (interval > GAP * usual)
        if gaps.any():
            notes.append(
                f"{gaps.sum():,} gaps in {column} end an episode each. --column {field}= would ignore them."
            )
        ends |= gaps | (interval <= 0 if values is main else interval < 0)
    return order, np.r_[ends, True], notes


def _is_past_the_start(steps: np.ndarray) -> np.ndarray:
    """A repeat of the first step is only an episode of one step, followed by another."""
    return steps[1:] != steps.min()


def _ranks(labels: np.ndarray) -> np.ndarray:
    codes, unique = pd.factorize(labels)
    if unique.dtype.kind in "biuf":
        return np.argsort(np.argsort(unique))[codes]
    return np.argsort(sorted(range(len(unique)), key=lambda code: natural_order(unique[code])))[codes]


def _ticks(column: str, values: np.ndarray, source: str) -> np.ndarray:
    values = values.ravel()
    if values.dtype.kind in "iu":
        return values.astype(np.int64)
    if values.dtype.kind == "f":
        check_rows(np.isfinite(values), f"{column} is infinite", source)
        return values
    if values.dtype.kind == "m":
        return values.astype(np.int64)
    return _dates(column, values, source).astype("int64").to_numpy()


def _dates(column: str, values: np.ndarray, source: str) -> pd.Series:
    parse: Callable[..., Any] = partial(pd.to_datetime, pd.Series(values), utc=True, errors="coerce")
    if (iso := parse(format="ISO8601")).notna().all():
        return iso
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        best, other = sorted(
            (parse(dayfirst=each) for each in (True, False)), key=lambda dates: dates.isna().sum()
        )
    remedy = "Write times as 2024-01-31 13:00:00, or leave the column out with --column time=."
    check_rows(best.notna().to_numpy(), f"{column} is not a number or a date", source, remedy)
    if other.notna().all():
        check_rows(
            (best == other).to_numpy(), f"{column} could have the day or the month first", source, remedy
        )
    return best
