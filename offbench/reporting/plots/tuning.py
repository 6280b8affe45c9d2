"""Scores against the budget for tuning."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from offbench.reporting.plots import figures
from offbench.reporting.plots.figures import AxesLike, PlotAxes


def plot_tuning(table: pd.DataFrame, ax: AxesLike = None) -> PlotAxes:
    """Draw `report(table="tuning")` or `report(table="bandit")`: a panel for each dataset."""
    is_bandit = "episodes" in getattr(table, "columns", ())
    x, y = ("episodes", "value") if is_bandit else ("tries", "expected_best")
    figures.check_table(table, ("dataset", "agent", x, y), 'report(table="tuning")')
    by_panel = figures.limited(list(table.groupby("dataset", sort=False)))
    styles = figures.line_styles(table["agent"], table.dropna(subset=y)["agent"])
    with figures.paper_style(ax):
        all_axes = figures.panels(ax, len(by_panel))
        for axes, (name, panel) in zip(all_axes, by_panel, strict=True):
            figures.set_title(axes, name, len(all_axes))
            for agent, own in panel.dropna(subset=y).groupby("agent"):
                axes.plot(own[x], own[y], markevery=0.1 if len(own) > 20 else 1, label=agent, **styles[agent])
            if is_bandit:
                axes.set(xscale="log", xlabel="episodes played", ylabel="score of the policy picked")
                axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            else:
                axes.set(xlabel="settings tried", ylabel="expected best score")
                axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.grid(alpha=0.25)
        figures.add_notes(ax, all_axes, [figures.seed_notes(panel) for _, panel in by_panel])
        figures.add_legend(ax, all_axes, styles, "")
    return figures.drawn(all_axes)
