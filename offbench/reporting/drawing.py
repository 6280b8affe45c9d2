"""The plot that goes with each of a report's views."""

from collections.abc import Callable

import pandas as pd

from offbench.errors import InputError
from offbench.reporting.plots.aggregates import plot_aggregates, plot_profiles
from offbench.reporting.plots.curves import plot_curves
from offbench.reporting.plots.figures import MAX_PANELS, PlotAxes
from offbench.reporting.plots.scores import plot_budgets
from offbench.reporting.plots.sensitivity import plot_sensitivity
from offbench.reporting.plots.tuning import plot_tuning
from offbench.reporting.report import Report, as_frame
from offbench.reporting.results.comparisons import compared_lines
from offbench.reporting.results.curves import ESTIMATE
from offbench.reporting.tables.table import Table
from offbench.reporting.views import View

PLOTS: dict[View, Callable[[pd.DataFrame], PlotAxes]] = {
    "aggregates": plot_aggregates,
    "profiles": plot_profiles,
    "tuning": plot_tuning,
    "bandit": plot_tuning,
}
ILLUSTRATED = ("scores", "subsets", *PLOTS, "estimates")
MAX_CURVES = 2000
"""Every evaluation of each is read."""


def draw(
    report: Report, view: View, table: Table, against: str | None = None, metric: str | None = None
) -> PlotAxes:
    """The score `against` a setting, or a `metric` against the step, replaces the view's own plot."""
    with report.explaining():
        if against:
            # Winners show a setting's effect only if they were picked for each of its values.
            lines = report.lines if against in report.by else compared_lines(report.candidates)
            return plot_sensitivity(as_frame(lines), against, spread=report.spread)
        if metric or view in ("scores", "estimates"):
            return _draw_curves(report, ESTIMATE if view == "estimates" and not metric else metric)
        if view == "subsets":
            return plot_budgets(as_frame(table.lines), spread=report.spread)
        if view not in PLOTS:
            raise InputError(
                f"The table {view} has no plot. Choose {', '.join(ILLUSTRATED)}, or leave out --plot."
            )
        return PLOTS[view](as_frame(table.lines))


def _draw_curves(report: Report, metric: str | None) -> PlotAxes:
    finished = [result for cell in report.cells for result in cell.finished]
    if len(finished) > MAX_CURVES or len({cell.dataset for cell in report.cells}) > MAX_PANELS:
        raise InputError(
            f"The limit is {MAX_CURVES:,} curves on {MAX_PANELS} datasets. Choose some with --where."
        )
    if metric is None and report.has_only_estimates:
        metric = ESTIMATE
    return plot_curves(report.curves(metric), spread=report.spread)
