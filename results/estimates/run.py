"""`make estimates DATA=FOLDER`: how well `offbench.estimate` ranks policies whose true returns are known."""

import argparse
import time
from pathlib import Path

import pandas as pd

import offbench
from offbench.reporting.statistics.ranking import random_regret, regret, spearman
from results.dope import SNAPSHOTS, DopePolicy
from results.model_based.datasets import dataset_file

HERE = Path(__file__).parent
DOPE_DISCOUNT, FAR_OFF = 0.995, 0.3


def dope(data: Path, robot: str, rows: str, method: str) -> pd.DataFrame:
    """DOPE's eleven snapshots, on rows that were collected from them or on the real medium-replay sample."""
    names, env = [f"{robot}_online_{each}" for each in SNAPSHOTS], f"{robot}-medium-replay-v2"
    file = (
        dataset_file(f"{robot}-snapshots", data / "dope")
        if rows == "snapshots"
        else data / "d4rl_samples" / f"{env}.npz"
    )
    policies = [DopePolicy(data / "dope" / f"{name}.npz", samples=False) for name in names]
    found = offbench.estimate(file, policies, method=method, discount=DOPE_DISCOUNT, env=env)
    truths = pd.read_csv(data / "dope" / "returns.csv", index_col="policy")["discounted_0995_mean"]
    return found.policies.assign(policy=names, true=truths[names].to_numpy())


def summary(table: pd.DataFrame) -> dict[str, float]:
    estimates, truths = table["estimate"], table["true"]
    far_off = (estimates - truths).abs() > FAR_OFF * (truths.max() - truths.min())
    return {
        "spearman": spearman(estimates, truths),
        "regret": regret(estimates, truths),
        "random_regret": random_regret(truths),
        "action_error_regret": regret(-table["action_error"], truths),
        "supported": table["supported"].sum(),
        "far_off": far_off.sum(),
        "far_off_and_supported": (far_off & table["supported"]).sum(),
        "covered": truths.between(table["low"], table["high"]).sum(),
    }


CASES = {
    f"{robot}-{rows}-{method}": (robot, rows, method)
    for robot in ("hopper", "halfcheetah")
    for rows, method in (("snapshots", "model"), ("sample", "model"), ("snapshots", "fqe"))
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds dope/ and d4rl_samples/.")
    parser.add_argument("names", nargs="*", help=f"Only these, of {', '.join(CASES)}.")
    arguments = parser.parse_args()
    for case in arguments.names or CASES:
        began = time.process_time()
        dope(arguments.data, *CASES[case]).to_csv(HERE / f"{case}.csv", index=False, float_format="%.4g")
        print(f"{case} took {time.process_time() - began:.0f} s of processor time.")
    tables = {file.stem: summary(pd.read_csv(file)) for file in sorted(HERE.glob("*.csv"))}
    print(pd.DataFrame.from_dict(tables, orient="index").round(2).to_string())
