"""Seeds spread over processes, which share the cores out between them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from offbench.engine.choice import EngineChoice
from offbench.errors import InputError
from offbench.executors.processes import run_in_processes
from offbench.runs.folder import Run, open_run
from offbench.tasks.environments import with_registration
from offbench.terminal import progress_bar
from offbench.training.job import Job
from offbench.training.seeds import earlier_runs, group_seeds, train_seeds


def train_in_parallel(
    job: Job,
    seeds: Sequence[int],
    out: Path,
    stack_size: int,
    choice: EngineChoice,
    jobs: int,
    progress: bool,
) -> list[Run]:
    paths = {seed: job.run_path(out, seed) for seed in seeds}
    earlier = earlier_runs(paths)
    left = len(seeds) - sum(run.status == "done" for run in earlier.values())
    stack_size = min(stack_size, max(1, math.ceil(left / jobs)))
    groups = [members for _, members in group_seeds(seeds, earlier, stack_size)]
    workers = min(jobs, len(groups))
    if workers < 2:
        return train_seeds(job, seeds, out, stack_size, choice, progress)

    choice = replace(choice, threads=max(1, choice.threads // workers))
    task = job.experiment.task if job.simulator else None
    with progress_bar(visible=progress) as bars:
        bar = bars.add_task(
            f"{job.experiment.agent}, {workers} jobs", total=job.experiment.total_steps * len(seeds)
        )

        def show_progress() -> None:
            if not bars.disable:
                with suppress(InputError):
                    bars.update(bar, completed=sum(run.record.step for run in earlier_runs(paths).values()))

        calls = [
            with_registration(task, partial(train_seeds, job, members, out, stack_size, choice, False))
            for members in groups
        ]
        run_in_processes(calls, workers, choice.threads, show_progress)
    return [open_run(path) for path in paths.values()]
