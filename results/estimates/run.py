"""`make estimates DATA=FOLDER`: how well `offbench.estimate` ranks policies whose true returns are known."""

import argparse
import time
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

from offbench.reporting.statistics.ranking import random_regret, regret, spearman
from results.estimates.cases import dope, offline_snapshots

HERE = Path(__file__).parent
FAR_OFF = 0.3
"""Of the range of the true returns."""


def cases(data: Path) -> dict[str, partial[pd.DataFrame]]:
    of_dope = product(("hopper", "halfcheetah"), ("collected", "sample"))
    offline = product(("pendulum", "halfcheetah"), ("model", "fqe", "d3rlpy"))
    return {f"dope-{robot}-{rows}": partial(dope, data, robot, rows) for robot, rows in of_dope} | {
        f"offline-{task}-{method}": partial(offline_snapshots, task, method) for task, method in offline
    }


def summary(case: str, table: pd.DataFrame) -> dict[str, float]:
    estimates, truths = table["estimate"], table["true"]
    line = {"spearman": spearman(estimates, truths), "regret": regret(estimates, truths)}
    line["random pick"] = random_regret(truths)
    if "supported" in table:
        line["action error"] = regret(-table["action_error"], truths)
        line["recommended"] = regret(estimates.where(table["supported"]), truths)
        line["supported"] = table["supported"].sum()
    if case.startswith("dope"):  # Only there is the truth discounted, as the estimates are.
        far_off = (estimates - truths).abs() > FAR_OFF * (truths.max() - truths.min())
        line |= {"far off": far_off.sum(), "of those, supported": (far_off & table["supported"]).sum()}
        line["covered"] = truths.between(table["low"], table["high"]).sum()
    return line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds dope/ and d4rl_samples/.")
    parser.add_argument("names", nargs="*", help=f"Only these, of {', '.join(cases(Path()))}.")
    arguments = parser.parse_args()
    known = cases(arguments.data)
    for name in arguments.names or known:
        began = time.process_time()
        known[name]().to_csv(HERE / f"{name}.csv", index=False, float_format="%.5g")
        print(f"{name} took {time.process_time() - began:.0f} s of processor time.", flush=True)
    lines = {file.stem: summary(file.stem, pd.read_csv(file)) for file in sorted(HERE.glob("*.csv"))}
    print(pd.DataFrame.from_dict(lines, orient="index").round(2).to_string(na_rep=""))
