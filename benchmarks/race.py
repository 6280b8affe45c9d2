"""Contenders that take turns on one core. A machine's speed drifts, so only ratios within a round count."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import torch

ROOT = Path(__file__).parents[1]
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
PEER_MODULES = ("jitted", "d3rlpy_loop")
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}


def pin_to_one_core() -> None:
    """Every process started after this inherits it."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(ONE_THREAD)
    torch.set_num_threads(1)  # This process has read those variables already.


class Contender:
    def __init__(self, module: str, **arguments: Any) -> None:
        python = PEERS_PYTHON if module in PEER_MODULES else sys.executable
        command = [python, "-m", "benchmarks.worker", module, json.dumps(arguments)]
        self.seeds = arguments["seeds"]
        self._process = subprocess.Popen(
            command, cwd=ROOT, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.start_seconds = self._answer()

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()

    def milliseconds(self, updates: int) -> float:
        """The time of one update of one seed."""
        print(updates, file=self._process.stdin, flush=True)
        return 1000 * self._answer() / updates / self.seeds

    def _answer(self) -> float:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args} ended: see its output above.")
        answer = json.loads(line)
        self.peak_mb = answer["peak_mb"]
        return answer["seconds"]


def race(contenders: Mapping[str, Contender], reference: str, rounds: int, updates: int) -> pd.DataFrame:
    """Each contender's median time, and the quartiles of its time over the reference's in the same round."""
    times = pd.DataFrame(
        [{name: each.milliseconds(updates) for name, each in contenders.items()} for _ in range(rounds)]
    )
    ratios = times.div(times[reference], axis=0)
    return pd.DataFrame(
        {
            "ms": times.median(),
            "ratio": ratios.median(),
            "ratio_q1": ratios.quantile(0.25),
            "ratio_q3": ratios.quantile(0.75),
            "start_s": {name: each.start_seconds for name, each in contenders.items()},
            "peak_mb": {name: each.peak_mb for name, each in contenders.items()},
        }
    ).rename_axis("contender")
