"""Checks on a dataset's columns. Each message names the source, the field and the first bad row."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from offbench.errors import InputError
from offbench.tasks.layout import Layout, leaves

MAX_CHOICES = 10_000
MAX_LISTED_ROWS = 5


class RowError(InputError):
    def __init__(self, fault: str, row: int, remedy: str) -> None:
        super().__init__(f"{fault} at row {row}. {remedy}")
        self.fault, self.row, self.remedy = fault, row, remedy

    def located(self, place: str) -> InputError:
        return InputError(f"{self.fault} {place}. {self.remedy}")


def as_observations(values: Any, field: str, source: str) -> tuple[np.ndarray, Layout | None]:
    """A matrix, or a mapping of them side by side with its layout."""
    if not isinstance(values, Mapping):
        return as_matrix(values, field, source), None
    parts = {key: as_matrix(part, f"{field}/{key}", source) for key, part in leaves(values)}
    if len({len(part) for part in parts.values()}) != 1:
        raise InputError(
            f"{source}: the parts of {field} are missing or differ in length. Store one entry a row."
        )
    return np.hstack(list(parts.values())), tuple((key, part.shape[1]) for key, part in parts.items())


def are_choices(actions: np.ndarray) -> bool:
    """Whether these could be discrete."""
    return actions.shape[1] == 1 and bool(_is_choice(actions[:, 0]).all())


def _is_choice(index: np.ndarray) -> np.ndarray:
    return (index == index.round()) & (abs(index) <= MAX_CHOICES)


def check_choices(actions: np.ndarray, source: str) -> None:
    if actions.shape[1] != 1:
        raise InputError(f"{source}: discrete actions has {actions.shape[1]} columns. Store one index a row.")
    remedy = "Check the environment, or give --continuous."
    fault = f"actions is not a whole number within ±{MAX_CHOICES:,}, as discrete actions are,"
    check_rows(_is_choice(actions[:, 0]), fault, source, remedy)


def as_matrix(values: ArrayLike, field: str, source: str) -> np.ndarray:
    """Finite float32 `[row, dim]`."""
    array = _as_float32(values, field, source)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(
            f"{source}: {field} has shape {array.shape}, but offbench needs one flat vector a row. "
            "Flatten it, or choose other columns with --column. Images are not supported: encode them as "
            "vectors first."
        )
    check_rows(np.isfinite(array).all(1), f"{field} is empty, NaN, infinite or too large for float32", source)
    return array


def as_vector(values: ArrayLike, field: str, source: str) -> np.ndarray:
    """Finite float32 `[row]`, from `[row]` or `[row, 1]`."""
    array = _as_float32(values, field, source)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{source}: {field} has shape {array.shape}. Store one number a row.")
    return as_matrix(array, field, source)[:, 0]


def as_flags(values: ArrayLike, field: str, source: str) -> np.ndarray:
    try:
        array = as_vector(values, field, source)
    except RowError as error:  # Removing the rows with no flag would leave only the episodes' ends.
        raise RowError(error.fault, error.row, "Write 0 or 1 in every row.") from None
    check_rows((array == 0) | (array == 1), f"{field} is neither 0 nor 1", source)
    return array == 1


def check_lengths(
    columns: Mapping[str, np.ndarray], source: str, names: Mapping[str, str] | None = None
) -> None:
    """`names` has what the file calls each of `columns`, if not the same."""
    name = lambda field: (names or {}).get(field, field)  # noqa: E731
    first = "observations" if "observations" in columns else next(iter(columns))
    if not (rows := len(columns[first])):
        raise InputError(f"{source}: {name(first)} has no rows. Give a dataset with at least one.")
    for field, column in columns.items():
        if len(column) != rows:
            raise InputError(
                f"{source}: {name(field)} has {len(column):,} rows and {name(first)} has {rows:,}, so row "
                f"{min(rows, len(column))} is incomplete. Store one entry a row in every field."
            )
    for field, present in (("next_observations", "observations"), ("next_actions", "actions")):
        if columns.keys() >= {field, present} and columns[field].shape != columns[present].shape:
            raise InputError(
                f"{source}: {field} has shape {columns[field].shape} and {present} has "
                f"{columns[present].shape}. Store the same columns in both."
            )


def _as_float32(values: ArrayLike, field: str, source: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(
            f"{source}: the rows of {field} differ in width. Store the same columns in each."
        ) from None
    if array.dtype.kind not in "biuf" and array.size:
        first = next((place for place, cell in enumerate(array.flat) if not isinstance(cell, Real)), 0)
        cell = str(array.flat[first])
        raise RowError(
            f"{source}: {field} is not an array of numbers: it has {cell[:40]!r}",
            first * len(np.atleast_1d(array)) // array.size,
            "Images are not supported: encode them as vectors first."
            if cell.endswith((".jpg", ".png"))
            else "Store numbers, without quotes, or choose other columns with --column.",
        )
    with np.errstate(over="ignore"):  # Overflow gives infinity, which is then reported by row.
        return array.astype(np.float32, order="C", copy=False)


def check_rows(good: np.ndarray, fault: str, source: str, remedy: str = "Repair or remove that row.") -> None:
    if not good.all():
        raise RowError(f"{source}: {fault}", int(good.argmin()), remedy)


def describe_rows(flags: np.ndarray) -> str:
    rows = np.flatnonzero(flags)
    if len(rows) == 1:
        return f"row {rows[0]}"
    return f"{len(rows):,} rows (first: row {rows[0]}; then {', '.join(map(str, rows[1:MAX_LISTED_ROWS]))})"
