"""Scores against one setting."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from offbench.errors import InputError, unknown_name
from offbench.reporting.plots import figures
from offbench.reporting.plots.figures import Y_LABELS, AxesLike, LineStyle, PlotAxes
from offbench.reporting.results.labels import natural_order
from offbench.reporting.statistics.intervals import Spread
from offbench.settings import as_text

MAX_TICKS = 6
LOGARITHMIC_RATIO = 10
"""A setting whose values span this factor is drawn on a logarithmic axis."""


def plot_sensitivity(
    table: pd.DataFrame, setting: str, ax: AxesLike = None, *, spread: Spread = "ci"
) -> PlotAxes:
    """Draw `report`: a panel for each dataset, with the score against `setting`.

    A line joins cells that differ in nothing else. Those of a random search stay points.
    """
    title = figures.spread_title(spread)
    figures.check_table(table, ("dataset", "agent", "score_mean", "return_mean"), "report()")
    names = {str(name).removeprefix("settings."): name for name in table.columns}
    if setting not in names:
        raise unknown_name("setting", str(setting), names, "`offbench list agents` shows each agent's.")
    cells = _as_lines(table.assign(x=table[names[setting]]).dropna(subset="x"), setting)
    by_panel = figures.limited(list(cells.groupby("panel", sort=False)))
    if not any(panel.dropna(subset="y")["x"].nunique() > 1 for _, panel in by_panel):
        raise InputError(f"No dataset has results for two values of {setting}. Vary it, or choose another.")
    styles = figures.line_styles(cells["line"], cells.dropna(subset="y")["line"])
    for name in set(cells["line"][~cells["is_joined"]]) & set(styles):
        styles[name]["linestyle"] = ""
    marks: dict[str, LineStyle] = {}
    with figures.paper_style(ax):
        all_axes = figures.panels(ax, len(by_panel))
        for axes, (name, panel) in zip(all_axes, by_panel, strict=True):
            figures.set_title(axes, name, len(all_axes))
            if (points := panel.dropna(subset="y")).empty:
                figures.draw_nothing(axes)
            else:
                marks |= _draw_sensitivity(axes, points, styles, spread)
                axes.set_xlabel(setting)
        figures.add_notes(ax, all_axes, [figures.seed_notes(panel) for _, panel in by_panel])
        figures.add_legend(ax, all_axes, styles | marks, title)
    return figures.drawn(all_axes)


def _as_lines(cells: pd.DataFrame, setting: str) -> pd.DataFrame:
    """Add each cell's panel, its line, and its figure `y` in the best measure that its dataset has."""

    def without_setting(label: str) -> str:
        rest = re.sub(rf"(?<=[( ]){re.escape(setting)}=.*?(, |(?=\)))", "", label)
        return rest.replace(", )", ")").replace(" ()", "")

    cells = cells.reset_index(drop=True)
    cells = cells.assign(
        panel=cells["dataset"].map(without_setting), line=cells["agent"].map(without_setting)
    )
    cells = cells.assign(measure="score", y=np.nan)
    for measure in ("estimate", "return", "score"):
        means = cells.get(f"{measure}_mean", cells["y"] * np.nan)
        has = means.notna().groupby(cells["panel"]).transform("any")
        cells = cells.assign(measure=cells["measure"].mask(has, measure), y=cells["y"].mask(has, means))
    if (is_estimate := (cells["measure"] == "estimate") & cells["y"].notna()).any():
        cells.loc[is_estimate, "panel"] += " (" + cells["estimator"][is_estimate] + ")"
    sizes = cells.groupby(["panel", "line"])["line"].transform("size")
    is_joined = sizes.groupby(cells["line"]).transform("max") > 1
    agents = cells["line"].str.partition(" (")[0]
    has_lines = is_joined.groupby(agents).transform("any")
    return cells.assign(line=cells["line"].where(has_lines, agents), is_joined=is_joined)


def _draw_sensitivity(
    axes: Axes, panel: pd.DataFrame, styles: Mapping[str, LineStyle], spread: Spread
) -> dict[str, LineStyle]:
    """Return what the legend needs besides the lines."""
    measure = panel["measure"].iloc[0]
    panel = panel.assign(x=_place_on_axis(axes, panel["x"].tolist())).sort_values("x")
    for name, own in panel.groupby("line"):
        radii = figures.radii(own, measure, spread)
        axes.errorbar(own["x"], own["y"], radii, elinewidth=0.7, capsize=1.5, label=name, **styles[str(name)])
    axes.set_ylabel(Y_LABELS[measure])
    axes.grid(alpha=0.25)
    if measure != "estimate":
        return {}
    doubted = panel[panel["unsupported_seeds"] > 0]
    return figures.mark_unsupported(axes, doubted["x"], doubted["y"])


def _place_on_axis(axes: Axes, values: Sequence[Any]) -> Sequence[float]:
    """Values that are not all numbers are evenly spaced."""
    if any(isinstance(value, bool | str) for value in values):
        names = sorted(set(map(as_text, values)), key=natural_order)
        axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.5, len(names) - 0.5)
        return [names.index(as_text(value)) for value in values]
    ticks = sorted(set(values))
    if ticks[0] > 0 and ticks[-1] >= LOGARITHMIC_RATIO * ticks[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    if len(ticks) <= MAX_TICKS and all(float(f"{tick:.3g}") == tick for tick in ticks):
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    return values
