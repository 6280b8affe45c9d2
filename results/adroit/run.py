"""DOPE's Adroit policies in offbench's environments, beside the returns published for them in D4RL's.

Its argument is a folder with their weights, such as door_dapg_0.npz, and those returns as returns.csv.
"""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from offbench.catalog.lookup import find_task
from offbench.evaluation.evaluator import Evaluator
from results.dope import SNAPSHOTS, DopePolicy

EPISODES = {"door": 10, "hammer": 10, "pen": 50, "relocate": 30}
"""For each snapshot. The returns of the last two tasks vary most."""
LANES = 10


def play(task: str, actions: str, folder: Path) -> Iterator[dict]:
    published = pd.read_csv(folder / "returns.csv", index_col="policy").return_mean
    with closing(Evaluator(find_task(f"{task}-human-v1"), [0], EPISODES[task], LANES)) as evaluator:
        for snapshot in SNAPSHOTS:
            name, evaluator.seeds = f"{task}_dapg_{snapshot}", [snapshot]  # Other starts for each.
            policy = DopePolicy(folder / f"{name}.npz", samples=actions == "sampled")
            returns = [episode.total_reward for episode in evaluator.play(policy, [0])[0]]
            yield {
                "task": task,
                "actions": actions,
                "snapshot": snapshot,
                "episodes": len(returns),
                "published": published[name],
                "offbench": np.mean(returns),
                "standard_error": np.std(returns, ddof=1) / len(returns) ** 0.5,
            }


def summary(rows: pd.DataFrame) -> str:
    last, error = rows.iloc[-1], np.linalg.norm(rows.standard_error) / len(rows)
    return (
        f"| {last.task} | {last.actions} | {last.published:,.0f} | {last.offbench:,.0f} ± "
        f"{last.standard_error:,.0f} | {rows.published.mean():,.0f} | {rows.offbench.mean():,.0f} ± "
        f"{error:,.0f} | {rows.published.corr(rows.offbench, method='spearman'):.2f} |"
    )


if __name__ == "__main__":
    tables = []
    for task, actions in product(EPISODES, ("mean", "sampled")):
        tables.append(pd.DataFrame(play(task, actions, Path(sys.argv[1]))))
        print(summary(tables[-1]), flush=True)
    pd.concat(tables).round(1).to_csv(Path(__file__).with_name("returns.csv"), index=False)
