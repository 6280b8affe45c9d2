"""Run the CPU benchmarks. Keep the machine otherwise idle. Linux only."""

import os
import tempfile
from pathlib import Path

import click
import pandas as pd
import torch

from benchmarks.grid import sweep_against_commands
from benchmarks.jobs import JOB_STEPS, PEERS, mostly_evaluation, starts, whole_job
from benchmarks.loading import against_file_size
from benchmarks.plot import draw
from benchmarks.race import pin_to_one_core
from benchmarks.stepping import over_physics
from benchmarks.updates import (
    CASES,
    against_rows,
    at_each_stack_size,
    beside_d3rlpy,
    every_agent,
    heavy_agents,
)
from offbench.engine.devices import device_name

PARTS = (
    "job",
    "evaluation",
    "stepping",
    "starts",
    *CASES,
    "heavy",
    "agents",
    "d3rlpy",
    "rows",
    "grid",
    "loading",
)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", default=25, show_default=True, help="Turns that each contender gets.")
@click.option("--steps", default=JOB_STEPS, show_default=True, help="For `job`.")
@click.option(
    "--peer", "peers", type=click.Choice(PEERS), multiple=True, default=tuple(PEERS), help="For `job`."
)
@click.option("--engine", type=click.Choice(["compiled", "eager"]), default="compiled", help="For `agents`.")
@click.option(
    "--cache", type=Path, help="A cache to reuse. [default: an empty one, so that compiling is timed]"
)
@click.option("--out", type=Path, default="results/speed", show_default=True)
def main(
    parts: tuple[str, ...],
    rounds: int,
    steps: int,
    peers: tuple[str, ...],
    engine: str,
    cache: Path | None,
    out: Path,
) -> None:
    parts = parts or PARTS
    out.mkdir(parents=True, exist_ok=True)

    def save(table: pd.DataFrame, name: str) -> None:
        print(table.round(2).to_string(index=False), end="\n\n", flush=True)
        table.assign(processor=device_name(torch.device("cpu"))).round(3).to_csv(
            out / f"{name}.csv", index=False
        )

    with tempfile.TemporaryDirectory() as empty:
        os.environ["OFFBENCH_CACHE"] = str(cache.absolute() if cache else empty)
        if "job" in parts:
            save(whole_job(steps, peers), "job")
        if "evaluation" in parts:
            save(mostly_evaluation(), "evaluation")
        pin_to_one_core()
        if "stepping" in parts:
            save(over_physics(rounds), "stepping")
        if "starts" in parts:
            save(starts(), "starts")
        for case in (case for case in CASES if case in parts):
            save(at_each_stack_size(case, rounds), case)
        if "heavy" in parts:
            save(heavy_agents(rounds), "heavy")
        if "agents" in parts:
            save(every_agent(rounds, engine), "agents")
        if "d3rlpy" in parts:
            save(beside_d3rlpy(rounds), "d3rlpy")
        if "rows" in parts:
            save(against_rows(rounds), "rows")
        if "grid" in parts:
            save(sweep_against_commands(), "grid")
        if "loading" in parts:
            save(against_file_size(), "loading")
    if measured := [pd.read_csv(path) for case in CASES if (path := out / f"{case}.csv").exists()]:
        draw(pd.concat(measured), out / "speed.png")


main()
