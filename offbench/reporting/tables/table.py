"""A table in no format yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from offbench.reporting.statistics.intervals import Estimate
from offbench.settings import as_text


class TableEntry(NamedTuple):
    text: str
    value: float | None = None
    """What it sorts by, where it is a figure."""
    remarks: tuple[str, ...] = ()
    bold: bool = False

    @property
    def aside(self) -> str:
        return f" ({', '.join(self.remarks)})" if self.remarks else ""


NOTHING = TableEntry("-")
RUN_LENGTHS = {"steps", "online_steps"}
"""Settings that a cell's line has already."""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[TableEntry]]
    caption: Sequence[str]
    lines: Sequence[dict[str, Any]]
    """The same figures unrounded, for CSV, JSON and pandas."""
    footer: Sequence[Sequence[TableEntry]] = field(default_factory=list)
    labels: int = 1
    """How many of the first columns are names."""


def with_setting_columns(lines: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A column for each setting in place of `settings`. One whose name is taken is `settings.NAME`."""
    taken = {key for line in lines for key in line}
    names = sorted({name for line in lines for name in line.get("settings", ())} - (taken & RUN_LENGTHS))
    columns = {name: f"settings.{name}" if name in taken else name for name in names}
    flat = []
    for line in map(dict, lines):
        own = line.pop("settings", {})
        flat.append(line | {columns[name]: _scalar(own[name]) if name in own else None for name in names})
    return flat


def _scalar(value: Any) -> Any:
    return value if isinstance(value, int | float) else as_text(value)


def plus_minus(figure: Estimate, decimals: int = 1) -> TableEntry:
    if figure.mean is None:
        return NOTHING
    radius = "" if figure.high is None else f" ± {figure.high - figure.mean:.{decimals}f}"
    return TableEntry(f"{figure.mean:z.{decimals}f}{radius}", figure.mean)


def bracketed(figure: Estimate, decimals: int = 1) -> TableEntry:
    """For an interval that is not symmetric."""
    if figure.mean is None:
        return NOTHING
    interval = "" if figure.high is None else f" [{figure.low:z.{decimals}f}, {figure.high:z.{decimals}f}]"
    return TableEntry(f"{figure.mean:z.{decimals}f}{interval}", figure.mean)
