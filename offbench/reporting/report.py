"""One reading of runs and tables, from which every view is drawn."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from offbench.errors import InputError
from offbench.files import PathLike, as_path
from offbench.reporting import aggregate_tables as across
from offbench.reporting.cells import pool, renamed
from offbench.reporting.comparisons import Contest, Line, compared_lines, contests
from offbench.reporting.filtering import keep
from offbench.reporting.published import published_columns, published_lines, published_table
from offbench.reporting.results import Protocol, read_results
from offbench.reporting.run_table import runs_table
from offbench.reporting.score_tables import data_column, scores_table, subsets_table
from offbench.reporting.table import Table
from offbench.runs.folder import DEFAULT_OUT
from offbench.settings import Count, checked

View = Literal["scores", "subsets", "aggregates", "profiles", "improvement", "tuning", "runs", "published"]
CURVE_COLUMNS = ["dataset", "agent", "seed", "step", "return", "score", "offline_steps"]
FIGURES = ("_mean", "_low", "_high", "_std", "retention", "share_of_best", "score", "return")


class Report:
    def __init__(
        self,
        paths: Sequence[PathLike],
        *,
        where: Mapping[str, Any] | None = None,
        by: Sequence[str] = (),
        last: int = 1,
        best: bool = False,
        columns: Mapping[str, str] | None = None,
        baseline: bool = False,
        published: bool | Sequence[str] = False,
        rename: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.protocol, self.baseline = Protocol(checked("last", last, Count), best), baseline
        if best and last > 1:
            raise InputError("A run's figure is its best evaluation or its last ones. Give --best or --last.")
        given = [as_path(path) for path in paths or (DEFAULT_OUT,)]
        tables = [path for path in given if path.is_file()]
        for path in (path for path in given if not path.exists()):
            raise InputError(
                f"There is no folder {path}, nor such a file. Give the --out of `offbench train`, or a CSV."
            )
        results = read_results([path for path in given if path not in tables], None if best else last)
        if tables:
            from offbench.reporting.imported import read_tables  # The catalog is slow to import.

            results += read_tables(tables, columns or {})
        elif columns:
            raise InputError("--column names a CSV's columns, and only folders were given. Leave it out.")
        if not results:
            raise InputError(
                f"No runs were found in {', '.join(map(str, given))}. Give the --out of `offbench train`."
            )
        self.cells = renamed(pool(keep(results, where or {}), self.protocol, _listed(by)), dict(rename))
        self.published = (
            published_lines(self.cells, None if published is True else _listed(published))
            if published
            else []
        )

    @cached_property
    def lines(self) -> list[Line]:
        return compared_lines(self.cells)

    @cached_property
    def contests(self) -> list[Contest]:
        return contests(self.cells)

    def table(self, view: View) -> Table:
        references = [
            *([data_column(self.lines)] if self.baseline else []),
            *published_columns(self.published),
        ]
        views: dict[View, Callable[[], Table]] = {
            "scores": lambda: scores_table(self.lines, self.contests, references),
            "subsets": lambda: subsets_table(self.lines),
            "aggregates": lambda: across.aggregates_table(self.contests, self.protocol),
            "profiles": lambda: across.profiles_table(self.contests, self.protocol),
            "improvement": lambda: across.improvement_table(self.contests, self.protocol),
            "tuning": lambda: across.tuning_table(self.cells),
            "runs": lambda: runs_table(self.cells),
            "published": lambda: published_table(self.published or published_lines(self.cells, ["all"])),
        }
        return views[checked("table", view, View)]()

    def curves(self) -> pd.DataFrame:
        return as_frame([line for cell in self.cells for line in cell.curve()], CURVE_COLUMNS)


def as_frame(lines: Sequence[Line], columns: list[str] | None = None) -> pd.DataFrame:
    """A column of figures that are all unknown would otherwise hold objects."""
    table = pd.DataFrame(lines, columns=columns)
    return table.astype({name: float for name in table.columns if name.endswith(FIGURES)})


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
