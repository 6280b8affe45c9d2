"""What every plot shares: its panels, its colours, its legend and its file."""

import logging
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from offbench.errors import InputError
from offbench.files import atomic_path
from offbench.reporting.results.counts import SeedCounts, notes_on
from offbench.reporting.results.labels import natural_order
from offbench.reporting.statistics.intervals import SPREADS, Spread, with_spread
from offbench.settings import checked

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers and dashes differ too.
COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOURS += ("#882255", "#999933", "#888888")  # Tol's, so that ten lines have ten colours.
WARNING = "#A11212"
MARKERS = "osD^vPX<>*h"
DASHES = ("-", "--", ":", "-.")
LINES_PER_DASH, MAX_PANELS = 7, 48
Y_LABELS = {"score": "normalized score", "return": "raw return", "estimate": "estimated return"}
COLUMN_INCHES, PAGE_INCHES = 3.3, 6.8
PLOT_FORMATS = ("png", "pdf", "svg")
# Text is drawn at its size in print, and a name with a dollar sign is no formula.
PAPER: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "text.parse_math": False,
}

AxesLike = Axes | Sequence[Axes] | np.ndarray | None
"""Axes to draw on, one for each panel. With None, a plot makes a figure of its own."""
PlotAxes = Any
"""One Axes, or an array of them if there are several panels, as pandas returns."""
LineStyle = dict[str, Any]


def check_table(table: Any, columns: Sequence[str], maker: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(
            f"This plot needs a DataFrame with {', '.join(columns)}. Give that of offbench.{maker}."
        )
    if table.empty:
        raise InputError(
            f"There is nothing to plot, since the table is empty. Give that of offbench.{maker}."
        )


def limited(groups: list[Any]) -> list[Any]:
    if len(groups) > MAX_PANELS:
        raise InputError(
            f"The plot would have {len(groups)} panels, and the limit is {MAX_PANELS}. Choose with --where."
        )
    return groups


def spread_title(spread: Spread) -> str:
    return f"mean over seeds, with its {SPREADS[checked('spread', spread, Spread)]}"


def radii(table: pd.DataFrame, measure: str, spread: Spread) -> np.ndarray:
    """Of the error bars of a report's lines. One seed has NaN."""
    figures = np.array([with_spread(line, measure, spread) for line in table.to_dict("records")], float)
    return np.asarray(figures[:, 2] - figures[:, 0])


def draw_nothing(axes: Axes) -> None:
    axes.text(0.5, 0.5, "no seed finished", ha="center", va="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])


def mark_unsupported(axes: Axes, x: Any, y: Any) -> dict[str, LineStyle]:
    """Return its entry of the legend, if there is any such point."""
    style: LineStyle = {
        "color": WARNING,
        "marker": "o",
        "markersize": 8,
        "fillstyle": "none",
        "linestyle": "",
    }
    axes.plot(x, y, **style)
    return {"unsupported by the data": style} if len(x) else {}


def panels(
    ax: AxesLike, count: int, columns: int | None = None, height: float = 2.1, **sharing: bool
) -> list[Axes]:
    if ax is not None:
        found = list(np.ravel(np.array(ax, object)))
        if not all(isinstance(each, Axes) for each in found):
            raise InputError(f"ax cannot be {ax!r}. Give the axes of pyplot.subplots, or leave it out.")
        if len(found) < count:
            raise InputError(
                f"This plot has {count} panels, and got {len(found)} axes. Give more, or leave out ax."
            )
        return found[:count]
    columns = columns or min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    size = (COLUMN_INCHES if columns == 1 else PAGE_INCHES, height * rows)
    _, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False, **sharing)  # type: ignore[call-overload]
    for spare in grid.flat[count:]:
        spare.remove()
    for axes in grid.flat[:count]:
        axes.tick_params(labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
    return list(grid.flat[:count])


def paper_style(ax: AxesLike) -> Any:
    """A caller's own axes keep the caller's own sizes."""
    return plt.rc_context(PAPER if ax is None else {"text.parse_math": False})


def drawn(axes: Sequence[Axes]) -> PlotAxes:
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def line_styles(names: Iterable[str], drawn: Iterable[str] | None = None) -> dict[str, LineStyle]:
    """A name that is not `drawn` keeps its place, so that the others look the same in every plot."""
    ordered = sorted(set(names), key=natural_order)
    wanted = set(ordered if drawn is None else drawn)
    return {
        name: {
            "color": COLOURS[place % len(COLOURS)],
            "marker": MARKERS[place % len(MARKERS)],
            "linestyle": DASHES[place // LINES_PER_DASH % len(DASHES)],
        }
        for place, name in enumerate(ordered)
        if name in wanted
    }


def set_title(axes: Axes, text: str, beside: int) -> None:
    axes.set_title(textwrap.fill(text, 46 if beside < 3 else 30))


def seed_notes(panel: pd.DataFrame) -> list[str]:
    """Of the seeds that each agent in a panel of a report's lines has lost."""
    return notes_on({line["agent"]: SeedCounts.of_line(line) for line in panel.to_dict("records")})


def add_notes(ax: AxesLike, axes: Sequence[Axes], notes: Sequence[Sequence[str]]) -> None:
    """Below each panel, so that they stay with it on a caller's own axes too."""
    heights: dict[Any, int] = {}
    for panel, own in zip(axes, notes, strict=True):
        if text := "\n".join(textwrap.fill(note, 58 if len(axes) < 3 else 42) for note in own):
            place: Any = {"xycoords": panel.xaxis.label, "xytext": (0, -3), "textcoords": "offset points"}
            panel.annotate(text, (0.5, 0), ha="center", va="top", fontsize="small", color=WARNING, **place)
            row = panel.get_position().y0
            heights[row] = max(heights.get(row, 0), text.count("\n") + 1)
    if ax is None:
        figure = figure_of(axes[0])
        figure.set_figheight(figure.get_figheight() + 0.12 * sum(heights.values()))


def add_legend(ax: AxesLike, axes: Sequence[Axes], named: Mapping[str, LineStyle], title: str) -> None:
    """Below a figure of the plot's own, which grows to hold it."""
    handles, figure = [Line2D([], [], **style) for style in named.values()], figure_of(axes[0])
    labels = [textwrap.fill(name, 48) for name in named]
    if ax is not None:
        axes[0].legend(handles, labels, frameon=False, fontsize="small")
        return
    width, height = figure.get_size_inches()
    columns = max(1, min(len(labels), int(16 * width) // (min(48, max(map(len, named))) + 7)))
    lines = math.ceil(len(labels) / columns) + sum(label.count("\n") for label in (*labels, title))
    figure.set_size_inches(width, height + 0.17 * lines + 0.25)
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        title=title,
        title_fontsize=7,
    )


def figure_of(axes: PlotAxes) -> Figure:
    figure: Figure = np.ravel(axes)[0].figure
    return figure


def check_picture_name(path: Path) -> str:
    if (kind := path.suffix.lower().lstrip(".")) not in PLOT_FORMATS:
        raise InputError(f"Cannot tell what kind of picture {path} is. End its name in .png, .pdf or .svg.")
    return kind


def write_picture(axes: PlotAxes, file: Path | BinaryIO, kind: str, dpi: int = 300) -> None:
    """Close the figure too. Publishers refuse the Type 3 fonts that a PDF would have by default."""
    with plt.rc_context({"pdf.fonttype": 42}):
        figure_of(axes).savefig(file, format=kind, dpi=dpi)
    plt.close(figure_of(axes))


def save_figure(axes: PlotAxes, path: Path, dpi: int = 300) -> None:
    kind = check_picture_name(path)
    with atomic_path(path) as temporary:
        write_picture(axes, temporary, kind, dpi)
    log.info("Saved the plot to %s", path)
