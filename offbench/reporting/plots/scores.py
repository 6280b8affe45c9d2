"""Scores against the data budget."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from offbench.errors import InputError
from offbench.reporting.plots import figures
from offbench.reporting.plots.figures import DASHES, AxesLike, LineStyle, PlotAxes
from offbench.reporting.results.counts import SeedCounts, notes_on
from offbench.reporting.statistics.intervals import Spread, with_spread


def plot_budgets(table: pd.DataFrame, ax: AxesLike = None, *, spread: Spread = "ci") -> PlotAxes:
    """Draw `report`: a panel for each dataset and agent, with each method's score against the rows kept."""
    title = figures.spread_title(spread)
    figures.check_table(table, ("parent", "agent", "method", "ratio", "score_mean"), "report()")
    is_incomplete = [bool(SeedCounts.of_line(line).remarks) for line in table.to_dict("records")]
    scored = table.dropna(subset="score_mean")
    shown = table[table["score_mean"].notna() | np.array(is_incomplete)]
    if (scored["method"] == "full").all():
        raise InputError("No run on a subset has a score to plot. Train on one, with an environment.")
    by_panel = shown.groupby(["parent", "agent"], sort=False)
    groups = figures.limited([each for each in by_panel if (each[1]["method"] != "full").any()])
    styles = figures.line_styles(scored["method"][scored["method"] != "full"])
    whole: LineStyle = {"color": "grey", "linestyle": DASHES[1]}
    with figures.paper_style(ax):
        all_axes = figures.panels(ax, len(groups), sharey=True)
        for axes, ((parent, agent), panel) in zip(all_axes, groups, strict=True):
            figures.set_title(axes, f"{agent} on {parent}", len(all_axes))
            _draw_budgets(axes, panel.sort_values("ratio"), styles, whole, spread)
        figures.add_notes(ax, all_axes, [_budget_notes(panel) for _, panel in groups])
        named = styles | ({"all the data": whole} if (scored["method"] == "full").any() else {})
        figures.add_legend(ax, all_axes, named, title)
    return figures.drawn(all_axes)


def _budget_notes(panel: pd.DataFrame) -> list[str]:
    def name(line: Mapping[Any, Any]) -> str:
        return "all the data" if line["method"] == "full" else f"{line['method']} {100 * line['ratio']:.3g}%"

    return notes_on({name(line): SeedCounts.of_line(line) for line in panel.to_dict("records")})


def _draw_budgets(
    axes: Axes, panel: pd.DataFrame, styles: Mapping[str, LineStyle], whole: LineStyle, spread: Spread
) -> None:
    for line in panel[panel["method"] == "full"].dropna(subset="score_mean").to_dict("records"):
        axes.axhline(line["score_mean"], **whole)
        _, low, high = with_spread(line, "score", spread)
        if low is not None and high is not None and pd.notna(low):
            axes.axhspan(low, high, color="grey", alpha=0.15, linewidth=0)
    cut = panel[panel["method"] != "full"]
    for method, own in cut.dropna(subset="score_mean").groupby("method"):
        # So that bars do not overlap.
        nudge = 1.03 ** (list(styles).index(str(method)) - (len(styles) - 1) / 2)
        radius = figures.radii(own, "score", spread)
        axes.errorbar(
            100 * nudge * own["ratio"], own["score_mean"], radius, elinewidth=0.7, **styles[str(method)]
        )
    budgets = sorted(set(100 * cut["ratio"]))
    axes.set(xscale="log", xlabel="share of the rows kept", ylabel="normalized score")
    axes.set_xlim(budgets[0] / 1.4, budgets[-1] * 1.4)
    axes.set_xticks(budgets, [f"{budget:.3g}%" for budget in budgets])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25)
