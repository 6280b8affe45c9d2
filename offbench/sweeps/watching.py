"""One progress bar for a whole sweep, from the steps that its runs have recorded."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.progress import TaskProgressColumn

from offbench.runs.ledger import Ledger, PlannedRuns
from offbench.runs.standing import standings_of
from offbench.terminal import progress_bar

LEAST_PAUSE_SECONDS, PAUSE_PER_READING = 1.0, 50
"""Reading thousands of runs takes seconds, and should not slow their training."""


@contextmanager
def watching(ledger: Ledger, cells: Sequence[PlannedRuns]) -> Iterator[None]:
    ended = threading.Event()
    with progress_bar(TaskProgressColumn(), pace_over=math.inf) as bars:
        bar = bars.add_task("Training", total=None)

        def watch() -> None:
            pause, at_first = 0.0, None
            while not ended.wait(pause):
                began, runs = time.monotonic(), standings_of(ledger, cells)
                steps = sum(each.steps if each.status == "done" else each.step for each in runs)
                at_first = steps if at_first is None else at_first
                done = sum(each.status == "done" for each in runs)
                total, label = sum(each.steps for each in runs), f"{done:,} of {len(runs):,} runs done"
                bars.update(bar, description=label, completed=steps - at_first, total=total - at_first)
                pause = max(LEAST_PAUSE_SECONDS, PAUSE_PER_READING * (time.monotonic() - began))

        if cells and not bars.disable:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
