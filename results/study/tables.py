"""The study's tables and plots, from curves.csv."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

import offbench
from offbench.reporting.statistics import estimate

HERE = Path(__file__).parent
CURVES, STEPS = HERE / "curves.csv", 20_000
AGENTS, BASELINES = ["bc", "td3_bc", "iql"], ["random", "best"]
COMPARISONS = [("walker2d", "1%"), ("walker2d", "5%"), ("halfcheetah", "5%"), ("hopper", "5%")]


def gains(scores: pd.Series, robot: str, budget: str) -> pd.DataFrame:
    """By seed and agent, spread's score less that of the baseline with the agent's higher mean."""

    def of(method: str, agent: str) -> pd.Series:
        return scores[f"local/{robot}-mixed-v0 [{method} {budget}]", agent]

    by_agent = {
        agent: of("spread", agent) - max((of(each, agent) for each in BASELINES), key=pd.Series.mean)
        for agent in AGENTS
    }
    return pd.DataFrame(by_agent).assign(average=lambda table: table.mean(axis=1))


def gains_table() -> str:
    curves = offbench.learning_curves(CURVES)
    scores = curves[curves["step"] == STEPS].set_index(["dataset", "agent", "seed"])["score"].sort_index()
    lines = [["mixed data", "budget", "seeds", *AGENTS, "average"], ["---"] * (4 + len(AGENTS))]
    for robot, budget in COMPARISONS:
        table = gains(scores, robot, budget)
        cells = ["{:+.1f} [{:+.1f}, {:+.1f}]".format(*estimate(table[name].tolist())) for name in table]
        lines.append([robot, budget, str(len(table)), *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def report(*options: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "offbench", "report", CURVES, "--overwrite", *options], check=True)


if __name__ == "__main__":
    (HERE / "gains.md").write_text(gains_table())
    report("--table=subsets", "-o", HERE / "subsets.md", "--plot", HERE / "subsets.png")
