"""Minutes for a million updates on a GPU, by engine. It needs no simulator and no dataset."""

import time

import torch

from benchmarks.contenders.ours import build
from benchmarks.workload import ROWS


def main() -> None:
    print(torch.cuda.get_device_name())
    for case in ("td3_bc", "iql", "mopo"):
        for mode, seeds, updates in (("eager", 1, 500), ("auto", 1, 10_000), ("auto", 16, 10_000)):
            began = time.perf_counter()
            run = build(case, seeds, ROWS, mode, device="cuda")
            run(100)
            ready = time.perf_counter()
            run(updates)
            minutes = (time.perf_counter() - ready) / updates * 1e6 / 60
            print(
                f"{case:8}{mode:7}{seeds:3} seeds {minutes:7.1f} min, after {ready - began:.0f} s to start",
                flush=True,
            )


if __name__ == "__main__":
    main()
