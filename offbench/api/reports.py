"""Run folders and other tools' results as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from offbench.files import PathLike
from offbench.reporting.report import Report, View, as_frame


def report(
    *paths: PathLike,
    table: View = "scores",
    where: Mapping[str, Any] | None = None,
    by: Sequence[str] = (),
    last: int = 1,
    best: bool = False,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """What `report --format csv` gives: by default one row for each dataset and agent.

    `paths` are folders of runs, or CSV files. In `where`, a list means any of its values.
    """
    return as_frame(
        Report(paths, where=where, by=by, last=last, best=best, columns=columns).table(table).lines
    )


def learning_curves(
    *paths: PathLike,
    where: Mapping[str, Any] | None = None,
    by: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """One row for each evaluation of each finished run: dataset, agent, seed, step, return and score.

    A step counts updates up to the run's `offline_steps`, and environment steps after them. Saved as CSV,
    this is an input for `report`.
    """
    return Report(paths, where=where, by=by, columns=columns).curves()
