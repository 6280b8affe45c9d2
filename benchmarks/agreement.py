"""Do cql and iql learn as d3rlpy's do, with equal settings? DATASET's actions must lie in ±1.

cql's actor losses differ: d3rlpy's target takes the mean action, and ours samples one, as CORL's does.
"""

import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pandas as pd
import torch
from torch.nn.functional import linear

import offbench
from benchmarks.race import PEERS_PYTHON
from benchmarks.workload import AS_D3RLPY
from offbench.evaluation.evaluator import Evaluator
from offbench.policies.runner import Runner
from offbench.runs.folder import Run

EPISODES = 20
# Our metrics in d3rlpy's terms. It sums over its two critics, and weighs the gap by 5.
THEIR_METRICS = {
    "iql": lambda log: {
        "critic_loss": log["q_loss"] / 2,
        "value_loss": log["v_loss"],
        "actor_loss": log["actor_loss"],
    },
    "cql": lambda log: {
        "critic_loss": log["critic_loss"],
        "gap": log["conservative_loss"] / 10,
        "actor_loss": log["actor_loss"],
        "temperature": log["temp"],
    },
}


class TheirActor(Runner):
    def __init__(self, saved: np.lib.npyio.NpzFile) -> None:
        self.layers = [
            [torch.from_numpy(saved[f"arr_{first + part}"]) for part in (0, 1)] for first in (0, 2, 4)
        ]

    def __call__(self, obs: torch.Tensor, reward: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            obs = linear(obs, *layer).relu()
        return linear(obs, *self.layers[-1]).tanh()


def compare(case: str, data: offbench.Dataset, steps: int, folder: Path) -> list[dict]:
    config = AS_D3RLPY[case] | {"unit_free": False}
    (run,) = offbench.train(
        case, data, steps=steps, eval_every=steps, eval_episodes=EPISODES, config=config, out=folder / case
    )
    ours = _at_logged_steps(pd.DataFrame(run.read_metrics()).set_index("step"), run)
    ours["score"] = offbench.report(folder / case).loc[0, "score_mean"]

    arguments = [case, folder / "data.npz", str(steps), folder / f"{case}.npz"]
    subprocess.run([PEERS_PYTHON, "-m", "benchmarks.contenders.d3rlpy_learning", *arguments], check=True)
    saved = np.load(folder / f"{case}.npz")
    theirs = _at_logged_steps(pd.DataFrame(THEIR_METRICS[case](saved), index=range(1, steps + 1)), run)
    with closing(Evaluator(data.task, [run.seed], EPISODES)) as evaluator:
        outcomes = evaluator.play(TheirActor(saved), [0])[0]
    theirs["score"] = data.task.score(fmean(outcome.total_reward for outcome in outcomes))
    return [{"agent": case, "value": name, "offbench": ours[name], "d3rlpy": theirs[name]} for name in theirs]


def _at_logged_steps(metrics: pd.DataFrame, run: Run) -> dict[str, float]:
    """The mean over the five batches that a run logs in its second half."""
    return metrics.loc[[int(line["step"]) for line in run.read_metrics()[-5:]]].mean().to_dict()


@click.command(help=__doc__)
@click.argument("dataset")
@click.option("--env")
@click.option("--steps", default=5000, show_default=True)
@click.option(
    "--agent", "agents", type=click.Choice(list(THEIR_METRICS)), multiple=True, default=list(THEIR_METRICS)
)
def main(dataset: str, env: str | None, steps: int, agents: tuple[str, ...]) -> None:
    data = offbench.load_dataset(dataset, env)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = {key: getattr(data, key) for key in ("observations", "actions", "rewards")}
        np.savez(
            folder / "data.npz",
            **columns,
            terminals=data.terminated,
            timeouts=data.truncated & ~data.terminated,
        )
        for agent in agents:
            table = pd.DataFrame(compare(agent, data, steps, folder)).round(3)
            print(table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
