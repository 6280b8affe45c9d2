"""Whole commands that take turns on the same cores, so that they all meet the same drift in its speed."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress

from benchmarks.race import ROOT

TURN_SECONDS = 3


def take_turns(scripts: Mapping[str, str]) -> dict[str, float]:
    """The wall time of each shell script, counting only its own turns."""
    seconds, processes = dict.fromkeys(scripts, 0.0), {}
    try:
        while waiting := [
            name for name in scripts if name not in processes or processes[name].poll() is None
        ]:
            for name in waiting:
                began = time.perf_counter()
                if name not in processes:
                    processes[name] = subprocess.Popen(scripts[name], shell=True, cwd=ROOT, process_group=0)
                _give_turn(processes[name])
                seconds[name] += time.perf_counter() - began
    finally:
        for process in processes.values():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return seconds


def _give_turn(process: subprocess.Popen) -> None:
    os.killpg(process.pid, signal.SIGCONT)
    with suppress(subprocess.TimeoutExpired):
        if process.wait(TURN_SECONDS):
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return
    os.killpg(process.pid, signal.SIGSTOP)
