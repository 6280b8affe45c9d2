"""A grid of 8 settings by 2 seeds as one sweep, against one `offbench train` command for each setting.

The times are processor time, user and system, with that of all child processes. Each side starts with an
empty cache, which its commands share.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import offbench
from offbench.runs.folder import find_run_folders, open_run

NARROW = {"hidden": [32, 32], "batch_size": 64}
VARIED = {"expectile": [0.7, 0.9], "beta": [3, 10], "actor_lr": [3e-4, 1e-3]}
STEPS = (1500, 15_000)
"""With the engine `auto`, neither side compiles the first, and both compile the second."""


def sweep_against_commands() -> pd.DataFrame:
    lines = []
    for steps in STEPS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            offbench.save_dataset(
                offbench.load_dataset("local/pendulum-mixed-v0"), data := folder / "data.hdf5"
            )
            apart = [_seconds(command, folder / "apart") for command in _train_commands(data, steps)]
            together = _seconds(["sweep", str(_sweep_file(data, steps))], folder / "together")
            runs = map(open_run, find_run_folders(folder))
            lines.append(
                {
                    "steps": steps,
                    "engine": " and ".join(sorted({run.record.engine["mode"] for run in runs})),
                    "first_command_seconds": apart[0],
                    "eight_commands_seconds": sum(apart),
                    "sweep_seconds": together,
                    "speedup": sum(apart) / together,
                }
            )
    return pd.DataFrame(lines)


def _train_commands(data: Path, steps: int) -> Iterator[list[str]]:
    for values in itertools.product(*VARIED.values()):
        settings = NARROW | dict(zip(VARIED, values, strict=True))
        changes = (f"--set={key}={value}" for key, value in settings.items())
        yield ["train", "iql", str(data), f"--steps={steps}", "--seeds=0,1", *changes]


def _sweep_file(data: Path, steps: int) -> Path:
    lines = [f'datasets = ["{data.name}"]', 'agents = ["iql"]', "seeds = [0, 1]", f"steps = {steps}"]
    lines += [f"set.{key} = {value}" for key, value in NARROW.items()]
    lines += [f"vary.{key} = {values}" for key, values in VARIED.items()]
    (file := data.with_name("grid.toml")).write_text("\n".join(lines))
    return file


def _seconds(arguments: list[str], folder: Path) -> float:
    variables = os.environ | {"OFFBENCH_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    before = os.times()
    command = [sys.executable, "-m", "offbench", *arguments, "--device=cpu", f"--out={folder / 'runs'}"]
    subprocess.run(command, env=variables, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system
