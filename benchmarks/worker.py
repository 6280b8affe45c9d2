"""One contender in a process of its own, so that it has its own packages and its own peak memory.

It reads a number of updates from each line of standard input, and answers with a line of JSON.
"""

import importlib
import json
import os
import re
import sys
import time
from pathlib import Path

WARM_UP_UPDATES = 10


def _peak_kilobytes() -> int:
    """Of this process alone: getrusage would include what its parent held at the fork."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    module, arguments = sys.argv[1], json.loads(sys.argv[2])
    began = time.perf_counter()
    run = importlib.import_module(f"benchmarks.contenders.{module}").build(**arguments)
    run(WARM_UP_UPDATES)
    while True:
        seconds, peak = time.perf_counter() - began, _peak_kilobytes()
        print(json.dumps({"seconds": seconds, "peak_mb": peak * 1024 / 1e6}), file=answers)
        if not (line := sys.stdin.readline()):
            return
        began = time.perf_counter()
        run(int(line))


if __name__ == "__main__":
    main()
