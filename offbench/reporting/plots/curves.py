"""Scores, estimates or a logged metric against training."""

import math
import re
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from offbench.errors import InputError
from offbench.reporting.plots import figures
from offbench.reporting.plots.figures import Y_LABELS, AxesLike, LineStyle, PlotAxes
from offbench.reporting.results.counts import SeedCounts, notes_on
from offbench.reporting.statistics.intervals import Spread, estimate

MAX_MARKERS = 10
MAX_BANDS = 5
"""More would hide each other, so each line then has one bar, for its last point."""
NO_DATASET = re.compile(r" \(online(, delay [^)]*)?\)")


def plot_curves(curves: pd.DataFrame, ax: AxesLike = None, *, spread: Spread = "ci") -> PlotAxes:
    """Draw `learning_curves`: a panel for each dataset, and each agent's mean with its 95% t interval.

    Agents that trained online with no dataset join those that were fine-tuned on the same task.
    """
    title = figures.spread_title(spread)
    if isinstance(curves, pd.DataFrame) and ("step" in curves and curves["step"].isna().all()):
        raise InputError(
            "No finished run has an evaluation to plot. Train with --env, or give a CSV with steps."
        )
    is_metric = {"metric", "value"} <= set(getattr(curves, "columns", ()))
    figures.check_table(
        curves, ("dataset", "agent", "step", *["score"] * (not is_metric)), "learning_curves()"
    )
    by_panel = figures.limited(list(_panels(curves).items()))
    shown = pd.concat([panel[["agent", "step"]] for _, panel in by_panel])
    styles = figures.line_styles(shown["agent"], shown.dropna(subset="step")["agent"])
    marks: dict[str, LineStyle] = {}
    with figures.paper_style(ax):
        all_axes = figures.panels(ax, len(by_panel))
        for axes, (name, panel) in zip(all_axes, by_panel, strict=True):
            figures.set_title(axes, name, len(all_axes))
            if (points := panel.dropna(subset="step")).empty:
                figures.draw_nothing(axes)
                continue
            value = "value" if is_metric else "score" if points["score"].notna().all() else "return"
            marks |= _draw_curves(axes, points, value, styles, spread)
            _label_axes(axes, points, points["metric"].iloc[0] if is_metric else value)
        figures.add_notes(ax, all_axes, [_curve_notes(panel) for _, panel in by_panel])
        scored = [axes for axes in all_axes if axes.get_ylabel() == Y_LABELS["score"]]
        limits = [limit for axes in scored for limit in axes.get_ylim()]
        for axes in scored:
            axes.set_ylim(min(limits), max(limits))
        if any(panel.dropna(subset="step")["agent"].nunique() > MAX_BANDS for _, panel in by_panel):
            title += "\n(shaded at the right: that of each line's last point)"
        figures.add_legend(ax, all_axes, styles | marks, title)
    return figures.drawn(all_axes)


def _panels(curves: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = {str(name): own for name, own in curves.groupby("dataset", sort=False)}
    if "estimator" in curves:
        return {
            f"{name} ({estimator})" if estimator else name: own[
                own["estimator"].fillna(estimator) == estimator
            ]
            for name, own in rows.items()
            for estimator in own["estimator"].dropna().unique().tolist() or [""]
        }
    if not {"task", "scoring", "offline_steps"} <= set(curves.columns):
        return rows
    tasks = {name: set(own["task"].dropna()) for name, own in rows.items()}
    online, joined = [name for name in rows if NO_DATASET.search(name)], set()
    for name, own in list(rows.items()):
        baselines = [other for other in online if tasks[name] and tasks[other] == tasks[name]]
        if baselines and name not in online and (own["step"] > own["offline_steps"]).any():
            rows[name] = _with_baselines(own, {other: rows[other] for other in baselines})
            joined.update(baselines)
    return {name: own for name, own in rows.items() if name not in joined}


def _with_baselines(panel: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Against environment steps, which they share. An agent that stays offline is a level line."""
    others = [
        own.assign(agent=own["agent"] + (f" on {name}" if len(baselines) > 1 else " with no dataset"))
        for name, own in baselines.items()
    ]
    both = pd.concat([panel, *others], ignore_index=True)
    both = both.assign(step=both["step"] - both["offline_steps"], offline_steps=-1)
    if both["scoring"].nunique() > 1:
        both["score"] = math.nan
    is_last = both["step"] == both.groupby(["agent", "seed"])["step"].transform("max")
    both = both.assign(step=both["step"].clip(lower=0))[is_last | ~(both["step"] < 0)]
    stays_offline = both.groupby("agent")["step"].transform("max") == 0
    level = both[stays_offline & both["step"].notna()].assign(step=both["step"].max())
    return pd.concat([both, level], ignore_index=True)


def _curve_notes(panel: pd.DataFrame) -> list[str]:
    if not {"seed", "run_status"} <= set(panel.columns):
        return []
    # Two draws of a subset may have been trained with one seed, so a run is counted by its first row.
    first = panel.groupby(["agent", "seed"])["step"].transform("min")
    runs = panel[panel["step"].isna() | (panel["step"] == first)]
    return notes_on({str(agent): SeedCounts.of(own["run_status"]) for agent, own in runs.groupby("agent")})


def _mean_curve(runs: pd.DataFrame, value: str, spread: Spread) -> pd.DataFrame:
    # A seed that stopped early keeps its last value, or the curve would end on the others alone.
    stopped = runs[runs["run_status"] == "stopped early"] if "run_status" in runs else runs[:0]
    ends = stopped.sort_values("step").drop_duplicates("seed", keep="last") if len(stopped) else stopped
    stops = list(zip(ends["step"], ends[value], strict=True))
    by_step = {
        step: estimate([*own[value], *(last for stop, last in stops if stop < step)], spread)
        for step, own in runs.groupby("step")
        # A stop between two evaluations has a step that the seeds which went on lack.
        if step not in dict(stops) or set(runs["seed"][runs["step"] > step]) <= set(own["seed"])
    }
    return pd.DataFrame(by_step.values(), index=list(by_step), dtype=float)


def _draw_curves(
    axes: Axes, panel: pd.DataFrame, value: str, styles: Mapping[str, LineStyle], spread: Spread
) -> dict[str, LineStyle]:
    """Return what the legend needs besides the agents."""
    by_agent, end = list(panel.groupby("agent")), panel["step"].max()
    marks: dict[str, LineStyle] = {}
    is_crowded = len(by_agent) > MAX_BANDS
    for place, (agent, runs) in enumerate(by_agent):
        line, style = _mean_curve(runs, value, spread), styles[str(agent)]
        steps, band = line.index, (line["low"], line["high"])
        every = math.ceil(len(line) / (MAX_MARKERS / (1 + is_crowded)))
        axes.plot(steps, line["mean"], markevery=(place % every, every), label=agent, **style)
        if is_crowded:
            beside, last = end * (1.04 + 0.2 * place / len(by_agent)), line.iloc[-1]
            axes.errorbar(beside, last["mean"], last["high"] - last["mean"], elinewidth=0.8, **style)
        elif len(line) == 1:
            axes.vlines(steps, *band, color=style["color"], alpha=0.5)
        else:
            axes.fill_between(steps, *band, color=style["color"], alpha=0.15, linewidth=0)
        if "estimator" in runs:
            doubted = line[steps.isin(runs["step"][~runs["supported"].astype(bool)])]
            marks |= figures.mark_unsupported(axes, doubted.index, doubted["mean"])
    # Three seeds' bands can reach far beyond any run, and would flatten the curves.
    lowest, highest = panel[value].min(), panel[value].max()
    margin, (bottom, top) = 0.15 * (highest - lowest) or 1, axes.get_ylim()
    axes.set_ylim(max(bottom, lowest - margin), min(top, highest + margin))
    axes.set_xlim(0, (1.26 if is_crowded else 1.04) * end or 1)
    if is_crowded:
        axes.axvspan(1.02 * end, 1.26 * end, color="0.94", zorder=0)
    return marks


def _label_axes(axes: Axes, panel: pd.DataFrame, value: str) -> None:
    offline, end = panel.get("offline_steps", panel["step"]), panel["step"].max()
    is_online = panel["step"] > offline
    for switch in {each for each in offline[is_online] if each > 0}:
        axes.axvline(switch, color="grey", linestyle=":", linewidth=1)
    units = ["updates"] * int(not is_online.all()) + ["environment steps"] * int(is_online.any())
    axes.set(xlabel=", then ".join(units), ylabel=Y_LABELS.get(value, value))
    ticks = MaxNLocator(4, integer=True).tick_values(0, 1.04 * end or 1)
    axes.set_xticks([tick for tick in ticks if 0 <= tick <= 1.04 * end])
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
