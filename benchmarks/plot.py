"""The picture in docs/performance.md."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


def draw(table: pd.DataFrame, path: Path) -> None:
    cases = list(table.groupby(["case", "seeds"], sort=False))
    columns = min(len(cases), 2)
    figure = Figure(figsize=(4.6 * columns, 1.9 * -(-len(cases) // columns) + 0.6), layout="constrained")
    for place, ((case, seeds), rows) in enumerate(cases, 1):
        axes = figure.add_subplot(-(-len(cases) // columns), columns, place)
        rows = rows[rows["contender"] != "floor"].sort_values("ratio", ascending=False)
        colours = ["#0072B2" if name.startswith("offbench") else "#B0B0B0" for name in rows["contender"]]
        spread = [rows["ratio"] - rows["ratio_q1"], rows["ratio_q3"] - rows["ratio"]]
        bars = axes.barh(
            rows["contender"], rows["ratio"], xerr=spread, color=colours, error_kw={"linewidth": 0.8}
        )
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize="small")
        axes.axvline(1, color="black", linewidth=0.8, linestyle="--")
        axes.set_title(f"{case}, {seeds} seed{'s' * (seeds > 1)}", fontsize="medium")
        axes.set_xlim(0, 1.15 * table["ratio_q3"].max())
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "time per seed and update, over that of the matrix products alone (dashed)", fontsize="medium"
    )
    figure.suptitle(f"One core of {table['processor'].iloc[0]}: shorter is faster", fontsize="medium")
    figure.savefig(path, dpi=120)
