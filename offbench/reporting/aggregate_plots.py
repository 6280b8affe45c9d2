"""Aggregates with their intervals, and performance profiles."""

import textwrap

import pandas as pd
from matplotlib.ticker import MaxNLocator

from offbench.reporting.aggregate_tables import METRICS
from offbench.reporting.figures import Drawn, Where, add_legend, drawn, panels, paper_style, styles


def plot_aggregates(table: pd.DataFrame, ax: Where = None) -> Drawn:
    """Draw `report(table="aggregates")`: a panel for each metric in it, and a line for each agent."""
    by_metric, looks = list(table.groupby("metric", sort=False)), styles(table["agent"])
    leading = table[table["metric"] == ("iqm" if "iqm" in set(table["metric"]) else by_metric[0][0])]
    order = leading.sort_values("value")["agent"].tolist()
    with paper_style(ax):
        all_axes = panels(ax, len(by_metric), len(by_metric), height=0.7 + 0.2 * len(order))
        for axes, (metric, own) in zip(all_axes, by_metric, strict=True):
            for line in own.to_dict("records"):
                place, colour = order.index(line["agent"]), looks[line["agent"]]["color"]
                axes.hlines(place, line["ci_low"], line["ci_high"], colour, linewidth=6, alpha=0.6)
                axes.plot(line["value"], place, marker="|", markersize=7, color="black")
            names = [textwrap.fill(name, 44) if axes is all_axes[0] else "" for name in order]
            axes.set_yticks(range(len(order)), names)
            axes.set(title=METRICS[str(metric)], xlabel="normalized score", ylim=(-0.6, len(order) - 0.4))
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.grid(alpha=0.25)
    return drawn(all_axes)


def plot_profiles(table: pd.DataFrame, ax: Where = None) -> Drawn:
    """Draw `report(table="profiles")`: the share of each agent's runs above each score."""
    looks = styles(table["agent"])
    with paper_style(ax):
        (axes,) = panels(ax, 1)
        for number, (agent, own) in enumerate(table.groupby("agent")):
            look = looks[str(agent)]
            axes.plot(own["threshold"], own["value"], markevery=(3 * number % 20, 20), label=agent, **look)
            axes.fill_between(
                own["threshold"], own["ci_low"], own["ci_high"], color=look["color"], alpha=0.15, linewidth=0
            )
        axes.set(xlabel="normalized score", ylabel="share of runs above it", ylim=(-0.02, 1.02))
        axes.grid(alpha=0.25)
        add_legend(ax, [axes], looks, "with 95% stratified bootstrap intervals")
    return axes
