"""The end of `make demo`: its scores as one table and one plot, from the most rows to the fewest."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import offbench
from offbench.reporting.plots.figures import COLOURS, save_figure

OUT, DATASET = Path("results/runs/demo"), "local/pendulum-mixed-v0"
AGENTS = {"bc": "bc (cloning)", "td3_bc": "td3_bc (model-free)", "mopo": "mopo (model-based)"}
KINDS = {
    "full": "rows: all of the data",
    "random": "rows at random",
    "best": "rows of the best episodes",
    "policy": "rows that follow a teacher",
    "synthetic": "synthetic rows",
}


def draw(cells: pd.DataFrame, own_score: float) -> Figure:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes, labels = figure.subplots(), list(dict.fromkeys(cells["label"]))
    for offset, (agent, name), colour in zip((-0.27, 0, 0.27), AGENTS.items(), COLOURS, strict=False):
        own = cells[cells["agent"] == agent]
        has_neighbours = own["label"].map(cells["label"].value_counts()) > 1
        places = own["label"].map(labels.index) + offset * has_neighbours
        axes.barh(places, own["score_mean"], 0.25, xerr=own["score_std"], color=colour, label=name)
    axes.axvline(own_score, color="grey", linestyle="--", label="the data's own score")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        title="How little of a dataset is enough?", xlabel="score on Pendulum (0 is random, 100 is expert)"
    )
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


if __name__ == "__main__":
    data, cells = offbench.load_dataset(DATASET), offbench.report(OUT)
    cells["method"] = cells["method"].fillna("full")
    cells = cells.sort_values("method", key=lambda methods: methods.map(list(KINDS).index), kind="stable")
    rows = (len(data) * cells["ratio"].fillna(1)).round().astype(int)
    cells["label"] = rows.map("{:,} ".format) + cells["method"].map(KINDS)
    cells["agent"] = cells["agent"].map(lambda label: re.split(r"\s", label)[0])
    cells["text"] = cells["score_mean"].map("{:.0f} ± ".format) + cells["score_std"].map("{:.0f}".format)
    table = cells.pivot(index="label", columns="agent", values="text").rename_axis(index=None, columns=None)
    table = table.loc[cells["label"].unique(), list(AGENTS)].rename(columns=AGENTS)
    print(f"\nScores on Pendulum: 0 is random, 100 is expert, and the data has {data.mean_score:.0f}.")
    print(f"Mean ± deviation of {cells['seeds'].min()} seeds.\n\n{table.fillna('-').to_string()}\n")
    save_figure(draw(cells, data.mean_score), OUT / "scores.png")
    print(f"The plot is {OUT / 'scores.png'}. docs/tutorial.md does this step by step.")
