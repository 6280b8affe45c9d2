"""Candidates whose true returns are known, and each way of estimating them."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import offbench
from benchmarks.race import PEERS_PYTHON
from offbench.runs.folder import policy_files
from results.dope import SNAPSHOTS, DopePolicy
from results.model_based.datasets import dataset_file

DOPE_DISCOUNT = 0.995
AGENTS = ("bc", "td3_bc", "iql", "awac", "rebrac")
PROTOCOL = {"steps": 4000, "eval_every": 1000, "eval_episodes": 20, "save_policies": True, "progress": False}
NARROW = {"hidden": (64, 64), "batch_size": 128, "actor_lr": 1e-3, "critic_lr": 1e-3}


def dope(data: Path, robot: str, rows: str) -> pd.DataFrame:
    """DOPE's eleven snapshots, on rows that were collected from them or on the real medium-replay sample."""
    names, env = [f"{robot}_online_{each}" for each in SNAPSHOTS], f"{robot}-medium-replay-v2"
    sample = data / "d4rl_samples" / f"{env}.npz"
    file = sample if rows == "sample" else dataset_file(f"{robot}-snapshots", data / "dope")
    policies = [DopePolicy(data / "dope" / f"{name}.npz", samples=False) for name in names]
    found = offbench.estimate(file, policies, discount=DOPE_DISCOUNT, env=env)
    truths = pd.read_csv(data / "dope" / "returns.csv", index_col="policy")["discounted_0995_mean"]
    return found.policies.assign(policy=names, true=truths[names].to_numpy())


def offline_snapshots(task: str, method: str) -> pd.DataFrame:
    """Four snapshots of each of five agents. The truth is their undiscounted return in the simulator."""
    data, lines = offbench.load_dataset(f"local/{task}-mixed-v0"), []
    for agent in AGENTS:
        config = {key: value for key, value in NARROW.items() if (agent, key) != ("bc", "critic_lr")}
        (run,) = offbench.train(agent, data, config=config, out="results/runs/estimates", **PROTOCOL)
        returns = offbench.learning_curves(run.path).set_index("step")["return"]
        lines += [(f"{agent}-{step}", file, returns[step]) for step, file in policy_files(run).items()]
    table = pd.DataFrame(lines, columns=["policy", "file", "true"])
    if method == "d3rlpy":
        return table.assign(estimate=by_d3rlpy(data, table)).drop(columns="file")
    found = offbench.estimate(data, table["file"], method=method)
    return found.policies.assign(policy=table["policy"], true=table["true"])


def by_d3rlpy(data: offbench.Dataset, table: pd.DataFrame) -> pd.Series:
    with TemporaryDirectory() as name:
        folder, columns = (
            Path(name),
            {key: getattr(data, key) for key in ("observations", "actions", "rewards")},
        )
        np.savez(folder / "data.npz", **columns, terminals=data.terminated, timeouts=data.truncated)
        for line in table.itertuples():
            offbench.export(line.file, folder / f"{line.policy}.onnx")
        command = [PEERS_PYTHON, "-m", "benchmarks.contenders.d3rlpy_fqe", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return table["policy"].map(json.loads((folder / "estimates.json").read_text()))
