"""`make study`: run sweeps/study.toml, and keep each seed's scores beside what it ran on."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

import offbench

HERE, OUT = Path(__file__).parent, "results/runs/study"
PROVENANCE = ["dataset", "agent", "seed", "data", "device", "versions"]


def save(table: pd.DataFrame, name: str) -> None:
    labels = table["dataset"].str.replace("results.study.spread:select", "spread")
    table.assign(dataset=labels).to_csv(HERE / name, index=False)


if __name__ == "__main__":
    sweep = ["sweep", "sweeps/study.toml", "--jobs=2", "--out", OUT]
    subprocess.run([sys.executable, "-m", "offbench", *sweep], check=True)
    save(offbench.learning_curves(OUT).round(2), "curves.csv")
    save(offbench.report(OUT, table="runs")[PROVENANCE], "runs.csv")
