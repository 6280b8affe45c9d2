"""Scores against training, and against the data budget."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from offbench.errors import InputError
from offbench.reporting.figures import (
    DASHES,
    Drawn,
    Style,
    Where,
    add_legend,
    drawn,
    panels,
    paper_style,
    set_title,
    styles,
)
from offbench.reporting.statistics import estimate

MAX_MARKERS, MAX_PANELS = 10, 48
BANDS = "mean over seeds, with its 95% t interval"


def plot_curves(curves: pd.DataFrame, ax: Where = None) -> Drawn:
    """Draw `learning_curves`: a panel for each dataset, and each agent's mean with its 95% t interval."""
    if curves.empty:
        raise InputError(
            "No finished run has an evaluation to plot. Train with --env, or give a CSV with steps."
        )
    by_dataset, looks = _limited(list(curves.groupby("dataset", sort=False))), styles(curves["agent"])
    with paper_style(ax):
        all_axes = panels(ax, len(by_dataset))
        for axes, (dataset, panel) in zip(all_axes, by_dataset, strict=True):
            set_title(axes, str(dataset), len(all_axes))
            _draw_curves(axes, panel, "score" if panel["score"].notna().all() else "return", looks)
        scored = [axes for axes in all_axes if axes.get_ylabel() == "normalized score"]
        limits = [limit for axes in scored for limit in axes.get_ylim()]
        for axes in scored:
            axes.set_ylim(min(limits), max(limits))
        add_legend(ax, all_axes, looks, BANDS)
    return drawn(all_axes)


def plot_budgets(table: pd.DataFrame, ax: Where = None) -> Drawn:
    """Draw `report`: a panel for each dataset and agent, with each method's score against the rows kept."""
    scored = table.dropna(subset="score_mean")
    groups = [
        each
        for each in scored.groupby(["parent", "agent"], sort=False)
        if (each[1]["method"] != "full").any()
    ]
    if not _limited(groups):
        raise InputError("No run on a subset has a score to plot. Train on one, with an environment.")
    looks = styles(scored["method"][scored["method"] != "full"])
    whole: Style = {"color": "grey", "linestyle": DASHES[1]}
    with paper_style(ax):
        all_axes = panels(ax, len(groups), sharey=True)
        for axes, ((parent, agent), panel) in zip(all_axes, groups, strict=True):
            set_title(axes, f"{agent} on {parent}", len(all_axes))
            _draw_budgets(axes, panel.sort_values("ratio"), looks, whole)
        add_legend(
            ax,
            all_axes,
            looks | ({"all the data": whole} if (scored["method"] == "full").any() else {}),
            BANDS,
        )
    return drawn(all_axes)


def _limited(groups: list[Any]) -> list[Any]:
    if len(groups) > MAX_PANELS:
        raise InputError(
            f"The plot would have {len(groups)} panels, and the limit is {MAX_PANELS}. Choose with --where."
        )
    return groups


def _draw_budgets(axes: Axes, panel: pd.DataFrame, looks: Mapping[str, Style], whole: Style) -> None:
    for line in panel[panel["method"] == "full"].to_dict("records"):
        axes.axhline(line["score_mean"], **whole)
        if pd.notna(line["score_ci_low"]):
            axes.axhspan(line["score_ci_low"], line["score_ci_high"], color="grey", alpha=0.15, linewidth=0)
    cut = panel[panel["method"] != "full"]
    for method, own in cut.groupby("method"):
        nudge = 1.03 ** (
            list(looks).index(str(method)) - (len(looks) - 1) / 2
        )  # So that bars do not overlap.
        radius = own["score_ci_high"] - own["score_mean"]
        axes.errorbar(
            100 * nudge * own["ratio"], own["score_mean"], radius, elinewidth=0.7, **looks[str(method)]
        )
    budgets = sorted(set(100 * cut["ratio"]))
    axes.set(xscale="log", xlabel="share of the rows kept", ylabel="normalized score")
    axes.set_xlim(budgets[0] / 1.4, budgets[-1] * 1.4)
    axes.set_xticks(budgets, [f"{budget:.3g}%" for budget in budgets])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25)


def _draw_curves(axes: Axes, panel: pd.DataFrame, value: str, looks: Mapping[str, Style]) -> None:
    for agent, runs in panel.groupby("agent"):
        by_step = {step: estimate(values.tolist()) for step, values in runs.groupby("step")[value]}
        line, look = pd.DataFrame(by_step.values(), index=list(by_step), dtype=float), looks[str(agent)]
        axes.plot(line.index, line["mean"], markevery=math.ceil(len(line) / MAX_MARKERS), label=agent, **look)
        if len(line) == 1:
            axes.vlines(line.index, line["low"], line["high"], color=look["color"], alpha=0.5)
        else:
            axes.fill_between(
                line.index, line["low"], line["high"], color=look["color"], alpha=0.15, linewidth=0
            )
    # Three seeds' bands can reach far beyond any run, and would flatten the curves.
    lowest, highest = panel[value].min(), panel[value].max()
    margin, (bottom, top) = 0.15 * (highest - lowest) or 1, axes.get_ylim()
    axes.set_ylim(max(bottom, lowest - margin), min(top, highest + margin))
    offline = panel.get("offline_steps", panel["step"])
    is_online = panel["step"] > offline
    for switch in set(offline[is_online]) - {0}:
        axes.axvline(switch, color="grey", linestyle=":", linewidth=1)
    units = ["updates"] * int(not is_online.all()) + ["environment steps"] * int(is_online.any())
    axes.set(xlabel=", then ".join(units), ylabel="normalized score" if value == "score" else "raw return")
    axes.set_xlim(0, 1.04 * panel["step"].max() or 1)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
