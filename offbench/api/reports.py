"""Run folders and other tools' results as tables."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

import pandas as pd

from offbench.errors import unknown_name
from offbench.files import PathLike
from offbench.reporting.report import Report, as_frame
from offbench.reporting.results.selection import Criterion
from offbench.reporting.views import View
from offbench.runs.folder import Run

Arguments = ParamSpec("Arguments")
Paths = PathLike | Run | Iterable[PathLike | Run]


def _checking_keywords(function: Callable[Arguments, pd.DataFrame]) -> Callable[Arguments, pd.DataFrame]:
    known = inspect.getfullargspec(function).kwonlyargs

    @functools.wraps(function)
    def checking(*paths: Arguments.args, **options: Arguments.kwargs) -> pd.DataFrame:
        for name in (name for name in options if name not in known):
            raise unknown_name(f"keyword of {function.__name__}", name, known)
        return function(*paths, **options)

    return checking


@_checking_keywords
def report(
    *paths: Paths,
    table: View = "scores",
    where: Mapping[str, Any] | None = None,
    by: Sequence[str] = (),
    last: int = 1,
    best: bool = False,
    columns: Mapping[str, str] | None = None,
    rename: Mapping[str, str] | None = None,
    select_on: Iterable[int] | None = None,
    select_by: Criterion | None = None,
    select_once: bool = False,
    merge_settings: bool = False,
    estimator: str | None = None,
    versus: str | None = None,
    policies: int = 8,
) -> pd.DataFrame:
    """What `report --format csv` gives: by default one row for each dataset and agent.

    `paths` are folders of runs, CSV files, runs, or lists of those. In `where`, a list means any of its
    values. `select_on` picks each agent's settings on those seeds, and reports the others.
    """
    found = Report(
        paths,
        where=where,
        by=by,
        last=last,
        best=best,
        columns=columns,
        rename=rename,
        select_on=select_on,
        select_by=select_by,
        select_once=select_once,
        merge_settings=merge_settings,
        estimator=estimator,
        versus=versus,
        policies=policies,
    )
    found.check_view(table)
    return as_frame(found.table(table).lines)


@_checking_keywords
def learning_curves(
    *paths: Paths,
    where: Mapping[str, Any] | None = None,
    by: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    rename: Mapping[str, str] | None = None,
    select_on: Iterable[int] | None = None,
    select_by: Criterion | None = None,
    select_once: bool = False,
    merge_settings: bool = False,
    estimator: str | None = None,
    metric: str | None = None,
) -> pd.DataFrame:
    """One row for each evaluation of each finished run: dataset, agent, seed, step, return and score.

    A step counts updates up to the run's `offline_steps`, and environment steps after them. A seed that did
    not finish has one row with no step, whose `run_status` says why. Saved as CSV, this is an input for
    `report`. With `metric`, a name in `metrics.csv` or "estimate", the rows hold its `value` instead.
    """
    return Report(
        paths,
        where=where,
        by=by,
        columns=columns,
        rename=rename,
        select_on=select_on,
        select_by=select_by,
        select_once=select_once,
        merge_settings=merge_settings,
        estimator=estimator,
    ).curves(metric)
