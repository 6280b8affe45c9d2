"""`make model-based POLICIES=FOLDER`: the long runs behind docs/results.md. Each writes its curve here."""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import offbench
from offbench.reporting.results.reading import read_result
from results.model_based.datasets import dataset_file

HERE, OUT = Path(__file__).parent, Path("results/runs/model-based")
CHEETAH, HOPPER = "halfcheetah-random-rebuilt", "hopper-snapshots"
SHORT_FIT = {"rollouts": 10_000, "dynamics.max_epochs": 4}
NARROW = {"unit_free": True, "hidden": (128, 128), "dynamics.hidden": (128, 128, 128), "rollouts": 2000}
NARROW |= {"dynamics.max_updates": 30_000, "horizon": 10, "penalty": 4.0, "actor_lr": 3e-4, "n_step": 3}
NARROW |= {"layer_norm": True}
LEARNED_ENDS = {"dynamics.learn_termination": True}
EIGHT_SEEDS = tuple(range(8))
METRICS = ["rollout_length", "rollouts_off_data", "imagined_reward", "imagined_penalty", "q", "temperature"]


class LongRun(NamedTuple):
    agent: str
    dataset: str
    steps: int
    config: dict
    seeds: tuple[int, ...] = (0,)
    eval_every: int = 10_000


RUNS = {
    "td3_bc": LongRun("td3_bc", CHEETAH, 500_000, {}, eval_every=25_000),
    "iql": LongRun("iql", CHEETAH, 500_000, {}, eval_every=25_000),
    "mopo-100k": LongRun("mopo", CHEETAH, 100_000, SHORT_FIT),
    "mopo": LongRun("mopo", CHEETAH, 300_000, SHORT_FIT),
    "mopo-longer-fit": LongRun("mopo", CHEETAH, 150_000, SHORT_FIT | {"dynamics.max_epochs": 12}),
    "mobile": LongRun("mobile", CHEETAH, 150_000, SHORT_FIT | {"value_floor": 0, "model_draws": 2}),
    "hopper-bc": LongRun("bc", HOPPER, 50_000, {"hidden": NARROW["hidden"]}, EIGHT_SEEDS, 25_000),
    "hopper-mopo": LongRun("mopo", HOPPER, 50_000, NARROW, EIGHT_SEEDS),
    "hopper-mopo-learned": LongRun("mopo", HOPPER, 50_000, NARROW | LEARNED_ENDS, EIGHT_SEEDS),
}


def train(name: str, policies: Path) -> None:
    agent, dataset, steps, config, seeds, eval_every = RUNS[name]
    file, began = dataset_file(dataset, policies), sum(os.times()[:4])
    options = {"steps": steps, "config": config, "seeds": seeds, "eval_every": eval_every}
    runs = offbench.train(agent, file, out=OUT / name, progress=False, **options)
    print(f"{name} took {sum(os.times()[:4]) - began:,.0f} s of processor time, with its child processes.")
    lines = []
    for run in runs:
        metrics = {line["step"]: line for line in run.read_metrics()}
        for step, evaluation in read_result(run).evaluations.items():
            logged = {key: metrics[step][key] for key in METRICS if key in metrics[step]}
            lines.append({"seed": run.seed, "step": step, "score": evaluation.score} | logged)
    (HERE / "curves").mkdir(exist_ok=True)
    pd.DataFrame(lines).to_csv(HERE / "curves" / f"{name}.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path, help="The folder of halfcheetah_online_0.npz and the others.")
    parser.add_argument("names", nargs="*", help=f"Only these, of {', '.join(RUNS)}.")
    arguments = parser.parse_args()
    for each in arguments.names or RUNS:
        train(each, arguments.policies)
