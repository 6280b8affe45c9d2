"""Learning curves."""

import itertools
import logging
import math
import textwrap
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from offbench.errors import InputError
from offbench.files import atomic_path
from offbench.reporting.statistics import estimate

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP"
PLOT_FORMATS = ("png", "pdf", "svg")
MAX_MARKERS = 20


def plot_curves(curves: pd.DataFrame) -> Figure:
    """Draw `learning_curves`: a panel for each dataset, and each agent's mean with its 95% t interval."""
    if curves.empty:
        raise InputError("No finished run has an evaluation to plot. Train with --env.")
    panels = list(curves.groupby("dataset", sort=False))
    columns = min(len(panels), 4 if len(panels) > 9 else math.ceil(len(panels) ** 0.5))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(4.2 * columns, 5.5), 3 * rows + 0.7), layout="constrained")
    agents = sorted(curves["agent"].unique())
    styles = dict(zip(agents, zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS)), strict=False))
    scored: Axes | None = None
    for place, (dataset, panel) in enumerate(panels, 1):
        has_score = panel["score"].notna().all()
        axes = figure.add_subplot(rows, columns, place, sharey=scored if has_score else None)
        scored = axes if has_score else scored
        axes.set_title(textwrap.fill(str(dataset), 48), fontsize="medium", parse_math=False)
        _draw_panel(axes, panel, "score" if has_score else "return", styles)
    legend = figure.legend(
        [Line2D([], [], color=colour, marker=marker, markersize=4) for colour, marker in styles.values()],
        [textwrap.fill(agent, 60) for agent in agents],
        loc="outside lower center",
        ncols=max(1, min(len(agents), 50 * columns // (max(map(len, agents)) + 8))),
        frameon=False,
        title="mean over seeds, with its 95% t interval",
        title_fontsize="small",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def check_picture_name(path: Path) -> str:
    if (kind := path.suffix.lower().lstrip(".")) not in PLOT_FORMATS:
        raise InputError(f"Cannot tell what kind of picture {path} is. End its name in .png, .pdf or .svg.")
    return kind


def save_figure(figure: Figure, path: Path) -> None:
    kind = check_picture_name(path)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=150)
    log.info("Saved the plot to %s", path)


def _draw_panel(axes: Axes, panel: pd.DataFrame, value: str, styles: Mapping[str, tuple[str, str]]) -> None:
    for agent, runs in panel.groupby("agent"):
        by_step = {step: estimate(group[value].tolist()) for step, group in runs.groupby("step")}
        line = pd.DataFrame(by_step.values(), index=list(by_step), dtype=float)
        colour, marker = styles[str(agent)]
        every = math.ceil(len(line) / MAX_MARKERS)
        axes.plot(line.index, line["mean"], color=colour, marker=marker, markersize=4, markevery=every)
        if len(line) == 1:
            axes.vlines(line.index, line["low"], line["high"], color=colour, alpha=0.5)
        else:
            axes.fill_between(line.index, line["low"], line["high"], color=colour, alpha=0.15, linewidth=0)
    offline = panel.get("offline_steps", panel["step"])
    is_online = panel["step"] > offline
    for switch in set(offline[is_online]) - {0}:
        axes.axvline(switch, color="grey", linestyle=":", linewidth=1)
    units = ["updates"] * int(not is_online.all()) + ["environment steps"] * int(is_online.any())
    axes.set(xlabel=", then ".join(units), ylabel="normalized score" if value == "score" else "raw return")
    axes.set_xlim(0, 1.04 * panel["step"].max())
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
