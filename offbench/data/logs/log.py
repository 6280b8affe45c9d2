"""From named columns to a Dataset."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.logs.columns import VECTORS
from offbench.data.logs.order import Clocks, put_in_order
from offbench.data.options import ReadOptions
from offbench.data.validation import RowError, as_flags, as_matrix, as_vector, check_choices
from offbench.errors import InputError

DISCRETE_NOTE = "The actions are whole numbers from 0, and are taken as discrete. If not, give --continuous."


@dataclass(frozen=True)
class Log:
    arrays: dict[str, np.ndarray]
    fields: dict[str, list[str]]
    source: str
    lines: np.ndarray | None = None
    """Each row's line in a text file."""


def read_log(log: Log, name: str, options: ReadOptions) -> Dataset:
    try:
        return _read(log, name, options)
    except RowError as error:
        if log.lines is None:
            raise
        raise error.on_line(log.lines[error.row]) from None


def _read(log: Log, name: str, options: ReadOptions) -> Dataset:
    lengths = {column: len(array) if array.ndim else 0 for column, array in log.arrays.items()}
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if not lengths[longest]:
        raise InputError(f"{log.source} has no rows. Give a dataset with at least one.")
    if lengths[shortest] != lengths[longest]:
        raise InputError(
            f"{log.source}: {shortest} has {lengths[shortest]:,} rows and {longest} has {lengths[longest]:,},"
            f" so row {lengths[shortest]} is incomplete. Store one entry a row in every field."
        )
    clocks: Clocks = {
        field: (log.fields[field][0], log.arrays[log.fields[field][0]])
        for field in ("episode", "step", "time")
        if field in log.fields
    }
    arrays = {field: _field(log, field) for field in log.fields.keys() - clocks.keys()}
    if (dones := arrays.pop("dones", None)) is not None:
        arrays |= _split_dones(dones, arrays)

    notes = []
    if options.discrete is None:
        raw = log.arrays[log.fields["actions"][0]]
        actions = arrays["actions"]
        options = replace(
            options, discrete=actions.shape[1] == 1 and raw.dtype.kind in "biu" and actions.min() == 0
        )
        notes += [DISCRETE_NOTE] * bool(options.discrete)
    if options.discrete:
        check_choices(arrays["actions"], log.source)
    if clocks:
        order, ends, order_notes = put_in_order(clocks, log.source)
        arrays = {field: array[order] for field, array in arrays.items()} | {"episode_ends": ends}
        notes += order_notes
    names = {
        field: tuple(log.fields[field])
        for field in ("observations", "actions")
        if all(log.arrays[column].ndim == 1 for column in log.fields[field])
    }
    return replace(assemble(arrays, name, options, log.source), column_names=names).with_notes(*notes)


def _field(log: Log, field: str) -> np.ndarray:
    columns = log.fields[field]
    if field in VECTORS:
        return np.hstack([as_matrix(log.arrays[column], column, log.source) for column in columns])
    convert = as_vector if field == "rewards" else as_flags
    return convert(log.arrays[columns[0]], columns[0], log.source).copy()


def _split_dones(dones: np.ndarray, arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    """`done` means either kind of ending, so the other flag tells which."""
    if "terminals" in arrays:
        return {"timeouts": arrays.get("timeouts", False) | (dones & ~arrays["terminals"])}
    return {"terminals": dones & ~arrays["timeouts"] if "timeouts" in arrays else dones}
