"""Datasets that are collected from DOPE's policies, and the rebuilt one's statistics beside D4RL's."""

import argparse
import json
from pathlib import Path

import pandas as pd

import offbench
from results.dope import SNAPSHOTS, collect

HERE, FOLDER = Path(__file__).parent, Path("results/runs/model-based/data")
RECIPES = {
    "halfcheetah-random-rebuilt": ("halfcheetah-random-v0", ["halfcheetah_online_0"], 1_000_000),
    "hopper-snapshots": ("hopper-medium-v2", [f"hopper_online_{each}" for each in SNAPSHOTS], 200_000),
    "halfcheetah-snapshots": (
        "halfcheetah-medium-v2",
        [f"halfcheetah_online_{each}" for each in SNAPSHOTS],
        200_000,
    ),
}
"""Each one's D4RL environment, policies and rows."""


def dataset_file(name: str, policies: Path) -> Path:
    file = FOLDER / f"{name}.hdf5"
    if not file.exists():
        env, snapshots, rows = RECIPES[name]
        FOLDER.mkdir(parents=True, exist_ok=True)
        offbench.save_dataset(
            collect(env, [policies / f"{each}.npz" for each in snapshots], rows, name), file
        )
    return file


def compare(rebuilt: offbench.Dataset, statistics: Path) -> None:
    original = json.loads(statistics.read_text("utf-8"))["halfcheetah-random-v0"]
    table = pd.DataFrame({"original_mean": original["mean"], "original_std": original["std"]})
    table["rebuilt_mean"] = rebuilt.observations.mean(0, dtype=float)
    table["rebuilt_std"] = rebuilt.observations.std(0, dtype=float)
    table.round(4).to_csv(HERE / "statistics.csv", index_label="column")
    ratios = table["rebuilt_std"] / table["original_std"]
    shifts = (table["rebuilt_mean"] - table["original_mean"]).abs() / table["original_std"]
    print(f"Mean return {rebuilt.mean_return:.1f}. Means differ by up to {shifts.max():.2f} deviations.")
    print("Ratios of the deviations:", *(f"{ratio:.2f}" for ratio in sorted(ratios)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path, help="The folder of halfcheetah_online_0.npz and the others.")
    parser.add_argument("statistics", type=Path, help="A JSON file of D4RL's observation statistics.")
    arguments = parser.parse_args()
    file = dataset_file("halfcheetah-random-rebuilt", arguments.policies)
    compare(offbench.load_dataset(file), arguments.statistics)
