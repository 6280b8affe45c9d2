"""One reading of runs and tables, from which every view is drawn."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import pandas as pd
from msgspec import Meta

from offbench.errors import InputError
from offbench.reporting.results.cells import Cell
from offbench.reporting.results.comparisons import Comparison, Line, compare_agents, compared_lines
from offbench.reporting.results.curves import ESTIMATE, curve_lines
from offbench.reporting.results.filtering import keep, keep_estimator
from offbench.reporting.results.pooling import in_reading_order, note_similar_names, pool, renamed
from offbench.reporting.results.reading import Protocol, Result, read_results
from offbench.reporting.results.selection import Criterion, SelectionRule, merge, select
from offbench.reporting.statistics.intervals import Spread
from offbench.reporting.tables import aggregates as across
from offbench.reporting.tables.captions import (
    missing_seed_notes,
    selection_notes,
    start_notes,
    unlike_runs_notes,
)
from offbench.reporting.tables.estimates import agreement_table, estimates_table
from offbench.reporting.tables.paired import paired_table
from offbench.reporting.tables.published import published_columns, published_lines, published_table
from offbench.reporting.tables.runs import runs_table
from offbench.reporting.tables.scores import data_column, scores_table, subsets_table
from offbench.reporting.tables.table import Table, with_setting_columns
from offbench.reporting.tables.tuning import bandit_table, tuning_table
from offbench.reporting.tables.winners import winners_table
from offbench.reporting.views import OF_EVERY_SETTING, View
from offbench.runs.folder import DEFAULT_OUT
from offbench.runs.inventory import listed_paths
from offbench.settings import Count, Flag, Whole, checked

log = logging.getLogger(__name__)

Seeds = Annotated[
    tuple[Whole, ...], Meta(min_length=1, description="the seeds to pick settings on, such as 0,1")
]
CURVE_COLUMNS = ["dataset", "agent", "seed", "step", "return", "score", "offline_steps", "run_status"]
FIGURES = (
    "_mean",
    "_low",
    "_high",
    "_std",
    "_best",
    "retention",
    "score",
    "return",
    "value",
    "spearman",
    "regret",
)


class Report:
    def __init__(
        self,
        paths: Sequence[Any],
        *,
        where: Mapping[str, Any] | None = None,
        by: Sequence[str] = (),
        last: int = 1,
        best: bool = False,
        columns: Mapping[str, str] | None = None,
        baseline: bool = False,
        published: bool | Sequence[str] = False,
        rename: Mapping[str, str] | None = None,
        select_on: Any = None,
        select_by: Criterion | None = None,
        select_once: bool = False,
        merge_settings: bool = False,
        estimator: str | None = None,
        spread: Spread = "ci",
        versus: str | None = None,
        policies: int = 8,
    ) -> None:
        last, best = checked("last", last, Count), checked("best", best, Flag)
        self.protocol, self.baseline = Protocol(last, best), baseline
        self.spread, self.versus = checked("spread", spread, Spread), versus
        self.policies = checked("policies", policies, Count)
        where = _mapping("where", where, '{"agent": "iql"}')
        columns = _mapping("columns", columns, '{"agent": "algo"}')
        rename = {old: str(new) for old, new in _mapping("rename", rename, '{"iql": "IQL"}').items()}
        if best and last > 1:
            raise InputError("A run's figure is its best evaluation or its last ones. Give --best or --last.")
        self.rule = _selection_rule(select_on, select_by, select_once)
        self.is_merged = checked("merge_settings", merge_settings, Flag) and not self.rule

        results = keep(_read(paths, None if best else last, columns), where)
        if estimator is not None:
            results = keep_estimator(results, str(estimator))
        self.by = _listed(by)
        self.candidates = renamed(pool(results, self.protocol, self.by), rename)
        """A cell for each setting, with all its seeds."""
        if any(result.standing is None for result in results):
            note_similar_names(self.candidates)
        self.unlike_runs = list(unlike_runs_notes(self.candidates)) if self.rule or self.is_merged else []
        for note in self.unlike_runs:
            log.warning("%s If only some are meant, keep those with --where.", note)
        agents = None if published is True else _listed(published)
        self.published = published_lines(self.candidates, agents) if published else []

    @cached_property
    def cells(self) -> list[Cell]:
        if self.rule:
            return in_reading_order(select(self.candidates, self.rule))
        return in_reading_order(merge(self.candidates)) if self.is_merged else self.candidates

    @cached_property
    def lines(self) -> list[Line]:
        return compared_lines(self.cells)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare_agents(self.cells)

    @property
    def has_only_estimates(self) -> bool:
        evaluated = any(cell.figures for cell in self.cells)
        return not evaluated and any(cell.estimates for cell in self.cells)

    def check_view(self, view: View) -> None:
        """For a report that shows this table alone."""
        if self.versus is not None and view != "paired":
            raise InputError("--versus names the agent of a paired comparison. Add --table paired.")

    def table(self, view: View) -> Table:
        references = [
            *([data_column(self.lines)] if self.baseline else []),
            *published_columns(self.published),
        ]
        views: dict[View, Callable[[], Table]] = {
            "scores": lambda: scores_table(self.lines, self.comparisons, references, self.spread),
            "subsets": lambda: subsets_table(self.lines, self.spread),
            "aggregates": lambda: across.aggregates_table(self.comparisons, self.protocol),
            "profiles": lambda: across.profiles_table(self.comparisons, self.protocol),
            "improvement": lambda: across.improvement_table(self.comparisons, self.protocol),
            "paired": lambda: paired_table(self.cells, self.versus, self.spread),
            "winners": self.winners,
            "tuning": lambda: tuning_table(self.candidates),
            "bandit": lambda: bandit_table(self.candidates, self.policies),
            "estimates": lambda: estimates_table(self.cells, self.spread),
            "agreement": lambda: agreement_table(self.candidates),
            "runs": lambda: runs_table(self.candidates),
            "published": lambda: published_table(self.published or published_lines(self.candidates, ["all"])),
        }
        make = views[checked("table", view, View)]
        if view not in ("winners", *OF_EVERY_SETTING):
            self._check_seeds_are_left()
        with self.explaining():
            return self.with_notes(make(), view)

    def winners(self) -> Table:
        return winners_table(self.lines, self.rule, self.spread)

    def with_notes(self, table: Table, view: View) -> Table:
        """Of how its settings were picked, and of the seeds that did not run to the end."""
        if view in OF_EVERY_SETTING:
            cells, notes = self.candidates, []
        else:
            cells = self.cells
            notes = list(selection_notes(cells, self.candidates, self.rule)) if self.rule else []
            notes += ["An agent's settings may differ between datasets."] * self.is_merged + self.unlike_runs
        return replace(
            table, caption=[*table.caption, *notes, *missing_seed_notes(cells), *start_notes(cells)]
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Failed seeds may be the reason why there is nothing to show."""
        try:
            yield
        except InputError as error:
            raise InputError(" ".join([str(error), *missing_seed_notes(self.candidates)[:1]])) from None

    def curves(self, metric: str | None = None) -> pd.DataFrame:
        self._check_seeds_are_left()
        columns = [*CURVE_COLUMNS, "task", "scoring"]
        if metric is not None:
            columns[4:6] = ["metric", "value", *["estimator", "supported"] * (metric == ESTIMATE)]
        lines = curve_lines(self.cells, metric)
        return as_frame(
            [{key: line.get(key, math.nan) for key in (*columns, "settings")} for line in lines], columns
        )

    def _check_seeds_are_left(self) -> None:
        seeds = {result.seed for cell in self.candidates for result in cell.results}
        if self.rule and seeds == set(self.rule.seeds):
            raise InputError(
                "--select-on names every seed, and leaves none to report. Name fewer, or train more seeds of "
                "the settings that --table winners lists."
            )


def as_frame(lines: Sequence[Line], columns: Sequence[str] = ()) -> pd.DataFrame:
    """`columns` are for a table with no lines. Figures that are all unknown would otherwise be objects."""
    table = pd.DataFrame(with_setting_columns(lines), columns=None if lines else list(columns))
    return table.astype({name: float for name in (lines[0] if lines else columns) if name.endswith(FIGURES)})


def _read(paths: Sequence[Any], last: int | None, columns: Mapping[str, Any]) -> list[Result]:
    given = listed_paths(paths or DEFAULT_OUT)
    tables = [path for path in given if path.is_file()]
    for path in (path for path in given if not path.exists()):
        raise InputError(
            f"There is no folder {path}, nor such a file. Give the --out of `offbench train`, or a CSV."
        )
    results = read_results([path for path in given if path not in tables], last)
    if tables:
        from offbench.reporting.results.imported import read_tables  # The catalog is slow to import.

        results += read_tables(tables, {field: str(name) for field, name in columns.items()})
    elif columns:
        raise InputError("--column names a CSV's columns, and only folders were given. Leave it out.")
    if not results:
        raise InputError(
            f"No runs were found in {', '.join(map(str, given))}. Give the --out of `offbench train`."
        )
    return results


def _selection_rule(seeds: Any, by: Criterion | None, once: bool) -> SelectionRule | None:
    if seeds is None:
        if by or once:
            raise InputError(
                "Settings are picked on some of the seeds. Name those with --select-on, such as 0,1."
            )
        return None
    seeds = checked("select_on", seeds if isinstance(seeds, str) else _listed(seeds), Seeds)
    by = by and checked("select_by", by, Criterion)
    return SelectionRule(tuple(sorted(set(seeds))), by, checked("select_once", once, Flag))


def _listed(names: Any) -> list[str]:
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(map(str, names if is_several else [] if names is None else [names]))


def _mapping(argument: str, given: Any, example: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{argument} cannot be {given!r}. Give a dict, such as {example}.")
    return {str(key): value for key, value in (given or {}).items()}
