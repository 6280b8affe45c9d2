"""The whole `offbench train` command against the bare update rate.

The command is paused every few seconds while the bare loop has a turn, so both meet the same drift.
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import offbench
from benchmarks import workload
from benchmarks.race import Contender
from offbench.data.assembly import assemble

STEPS = 50_000
TURN_SECONDS = 3
BARE_UPDATES = 40


def whole_command() -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "data.hdf5"
        offbench.save_dataset(assemble(workload.transitions(workload.ROWS), "benchmark"), file)
        with Contender("ours", case="td3_bc", seeds=1, rows=workload.ROWS) as bare:
            train = [sys.executable, "-m", "offbench", "train", "td3_bc", file, "--out", folder]
            subprocess.run([*train, "--steps=2", "--engine=compiled", "--env=HalfCheetah-v4"], check=True)
            seconds, bare_updates = _take_turns([*train, f"--steps={STEPS}", "--env=HalfCheetah-v4"], bare)
    return pd.DataFrame([{"steps": STEPS, "seconds": seconds, "share_of_bare_rate": STEPS / bare_updates}])


def _take_turns(command: list, bare: Contender) -> tuple[float, float]:
    """The command's running time, and how many updates the bare loop would have done in it."""
    seconds = bare_updates = 0.0
    process = subprocess.Popen(command)
    try:
        while process.returncode is None:
            began = time.perf_counter()
            try:
                process.wait(TURN_SECONDS)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGSTOP)
            turn = time.perf_counter() - began
            seconds, bare_updates = (
                seconds + turn,
                bare_updates + 1000 * turn / bare.milliseconds(BARE_UPDATES),
            )
            process.send_signal(signal.SIGCONT)
    finally:
        process.kill()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, bare_updates
