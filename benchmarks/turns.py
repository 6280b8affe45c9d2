"""Whole commands that take turns on the same cores, so that they all meet the same drift in its speed."""

import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress

import psutil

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
                    processes[name] = subprocess.Popen(scripts[name], shell=True, cwd=ROOT)
                _give_turn(processes[name])
                seconds[name] += time.perf_counter() - began
    finally:
        for process in processes.values():
            if process.poll() is None:
                _signal(process, signal.SIGKILL)
    return seconds


def _give_turn(process: subprocess.Popen) -> None:
    _signal(process, signal.SIGCONT)
    with suppress(subprocess.TimeoutExpired):
        if process.wait(TURN_SECONDS):
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return
    _signal(process, signal.SIGSTOP)


def _signal(process: subprocess.Popen, number: int) -> None:
    """To its descendants too, of which some have process groups of their own."""
    for each in (own := psutil.Process(process.pid), *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)
