"""The estimated returns of candidate policies."""

from typing import TYPE_CHECKING, Any

from offbench.errors import InputError
from offbench.reporting.plots.figures import (
    COLOURS,
    PAGE_INCHES,
    AxesLike,
    PlotAxes,
    add_legend,
    figure_of,
    panels,
    paper_style,
)

if TYPE_CHECKING:
    from offbench.evaluation.estimation.estimates import Estimates

STYLES: dict[str, dict[str, Any]] = {
    "supported": {"color": COLOURS[0], "marker": "o", "linestyle": ""},
    "unsupported: it leaves the data": {"color": "grey", "marker": "x", "linestyle": ""},
    "the data's own episodes": {"color": COLOURS[1], "linestyle": "--"},
}
LONGEST_NAME = 56


def plot_estimates(estimates: "Estimates", ax: AxesLike = None) -> PlotAxes:
    """Each policy's estimate and interval, with the recommended one on top."""
    if not hasattr(estimates, "data_return"):  # Importing its class would break the order of the packages.
        raise InputError("This plot needs estimates. Give those of offbench.estimate.")
    table, folder = estimates.ranked().reset_index(), estimates.common_folder()
    names = [name.removeprefix(folder) for name in table["policy"]]
    *kinds, own = STYLES.values()
    with paper_style(ax):
        (axes,) = panels(ax, 1, height=0.7 + 0.19 * len(table))
        for style, rows in zip(kinds, (table["supported"], ~table["supported"]), strict=True):
            shown = table[rows]
            axes.hlines(shown.index, shown["low"], shown["high"], color=style["color"])
            axes.plot(shown["estimate"], shown.index, markersize=4, **style)
        axes.axvline(estimates.data_return, **own)
        labels = [name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}" for name in names]
        axes.set_yticks(table.index, labels)
        axes.set_ylim(len(table) - 0.5, -0.5)
        axes.set_xlabel(
            f"estimated return ({estimates.method}, discount {estimates.discount:g}), 95% interval"
        )
        axes.grid(axis="x", alpha=0.25)
        if ax is None:
            figure_of(axes).set_figwidth(PAGE_INCHES)
        add_legend(ax, [axes], STYLES, "")
    return axes
