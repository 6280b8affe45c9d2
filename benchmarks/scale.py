"""Sweeps and reports at scale: two workers against one, 10,000 runs, and the memory of a long run."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil

import offbench
from benchmarks.race import ROOT
from offbench.runs.folder import EVALUATIONS, RECORD, EpisodeResult, open_run, run_path
from offbench.runs.ledger import Ledger, Ticket
from offbench.sweeps.planning import plan

OFFBENCH = (sys.executable, "-m", "offbench")
DATASET = "local/pendulum-mixed-v0"
GRID = f'datasets = ["{DATASET}"]\nagents = ["iql"]\nseeds = [0, 1, 2, 3, 4]\nvary.beta = '


def seconds(*arguments: object) -> float:
    began = time.monotonic()
    subprocess.run([*OFFBENCH, *map(str, arguments)], check=True, capture_output=True)
    return time.monotonic() - began


def two_workers(folder: Path) -> pd.DataFrame:
    """On two equal stacks of a few minutes."""
    (file := folder / "even.toml").write_text(GRID + "[1, 3]\nsteps = 1200\nstack = 5")
    return _against_one_worker(file, folder)


def two_workers_small(folder: Path) -> pd.DataFrame:
    return _against_one_worker(ROOT / "sweeps/small.toml", folder)


def _against_one_worker(file: Path, folder: Path) -> pd.DataFrame:
    offbench.load_dataset(DATASET)
    times = {
        jobs: seconds("sweep", file, "--jobs", jobs, "--out", folder / f"jobs-{jobs}") for jobs in (1, 2)
    }
    return pd.DataFrame(
        {"jobs": jobs, "seconds": taken, "speedup": times[1] / taken} for jobs, taken in times.items()
    )


def many_runs(folder: Path) -> pd.DataFrame:
    """Each run has the logs of a million updates: 200 evaluations of 10 episodes."""
    (model,) = offbench.train("iql", DATASET, steps=1, out=folder / "model")
    steps = range(5000, 1_000_001, 5000)
    model.write_evaluations(
        EpisodeResult(step, each, -1000 / 7 - each, 200, None) for step in steps for each in range(10)
    )
    lines = []
    for count in (2500, 10_000):
        file, out = folder / f"{count}.toml", folder / str(count)
        file.write_text(GRID + str(list(range(1, count // 5 + 1))))
        _fill(file, Ledger(out), model.path)
        commands = {
            "sweep --dry-run": ("sweep", file, "--dry-run", "--out"),
            "status": ("status",),
            "report": ("report",),
        }
        lines += [
            {"runs": count, "command": name, "seconds": seconds(*each, out)}
            for name, each in commands.items()
        ]
    return pd.DataFrame(lines)


def _fill(file: Path, ledger: Ledger, model: Path) -> None:
    units, run = plan(file, "cpu", download=False), open_run(model)
    ledger.save_plan(file.stem, [unit.entry for unit in units])
    log, base = (model / EVALUATIONS).read_bytes(), run.record.experiment
    for unit in units:
        experiment = replace(
            base, config=base.config | unit.point.config, changed_settings=("beta",), steps=unit.steps
        )
        for seed in unit.point.seeds:
            path = run_path(Path(), experiment, seed)
            record = replace(run.record, seed=seed, step=unit.steps, experiment=experiment)
            replace(run, path=ledger.out / path, record=record).save_record()
            (ledger.out / path / EVALUATIONS).write_bytes(log)
            ledger.save_ticket(unit.key, seed, Ticket(path.as_posix()))


def long_run(folder: Path) -> pd.DataFrame:
    """Narrow networks, which leak as much as wide ones would, in a hundredth of the time."""
    options = f"train td3_bc {DATASET} --steps 1000000 --set hidden=16,16 --set batch_size=16 --out".split()
    lines: dict[int, dict[str, float]] = {}
    with psutil.Popen([*OFFBENCH, *options, folder / "long"], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for run in (open_run(record.parent) for record in (folder / "long").rglob(RECORD)):
                logs = sum(path.stat().st_size for path in run.path.glob("*.csv"))
                if run.record.step >= 100_000 and (resident := process.memory_info().rss):
                    line = {"step": run.record.step, "resident_mb": resident / 1e6, "logs_kb": logs / 1e3}
                    lines.setdefault(run.record.step // 100_000, line)
            time.sleep(0.1)
    return pd.DataFrame(lines.values())


PARTS = {part.__name__: part for part in (two_workers, two_workers_small, many_runs, long_run)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            table = PARTS[name](Path(scratch)).round(2)
        table.to_csv(ROOT / f"results/speed/{name}.csv", index=False)
        print(table.to_string(index=False), flush=True)
