"""One seed's outcome, from a run folder or another tool's table."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from offbench.errors import InputError
from offbench.runs.evaluations import Evaluation, summarize_by_step
from offbench.runs.folder import EVALUATIONS, Run, find_run_folders, open_run
from offbench.runs.record import Status

log = logging.getLogger(__name__)


class Protocol(NamedTuple):
    """Which evaluations make a seed's figure: the mean of the last few, or the best one."""

    last: int = 1
    best: bool = False

    def __str__(self) -> str:
        if self.best:
            return "the BEST evaluation, picked after the fact"
        return "the last evaluation" if self.last == 1 else f"the mean of the last {self.last} evaluations"

    def figure(self, evaluations: Mapping[int, Evaluation], source: object) -> Evaluation | None:
        ordered = [evaluations[step] for step in sorted(evaluations)]
        if not ordered:
            return None
        if self.best:
            return max(ordered, key=lambda each: (each.score or 0, each.mean_return or 0))
        if len(ordered) < self.last:
            raise InputError(f"{source} has only {len(ordered)} evaluations. Give a --last of at most that.")
        columns = zip(*ordered[-self.last :], strict=True)
        return Evaluation(*(None if None in column else fmean(column) for column in columns))


@dataclass(frozen=True)
class Result:
    dataset: str
    agent: str
    seed: int | str
    status: Status
    evaluations: dict[int, Evaluation]
    """By step. Of a run, only as many from the end as were asked for."""
    offline_steps: int | None
    """With `online_steps`, None where a table does not say."""
    online_steps: int | None
    source: str
    run: Run | None = None

    @property
    def pretrained(self) -> Evaluation | None:
        """In a run that fine-tunes, the evaluation just before it does."""
        return self.evaluations.get(self.offline_steps) if self.offline_steps and self.online_steps else None

    def worst_drop(self, field: str) -> float | None:
        """How far the lowest evaluation while fine-tuning is below the pretrained one, or 0."""
        if self.pretrained is None or getattr(self.pretrained, field) is None:
            return None
        since = [each for step, each in self.evaluations.items() if step >= (self.offline_steps or 0)]
        return float(getattr(self.pretrained, field) - min(getattr(each, field) for each in since))


def read_results(paths: Sequence[Path], last: int | None) -> list[Result]:
    """Every run below `paths`, once. A damaged folder is named and skipped."""
    folders = [folder for path in paths for folder in find_run_folders(path)]
    if len(paths) > 1:  # They may overlap.
        folders = list({folder.resolve(): folder for folder in folders}.values())
    results: dict[tuple[str, int, str], Result] = {}
    for folder in folders:
        try:
            run = open_run(folder)
            result = read_result(run, last)
        except InputError as error:
            log.warning("Skipped a run. %s", error)
            continue
        identity = (run.record.experiment.key, run.seed, str(run.record.simulator))
        if twin := results.get(identity):
            result, dropped = sorted((twin, result), key=lambda each: each.status != "done")
            log.warning("%s repeats %s, so it is not counted again.", dropped.source, result.source)
        results[identity] = result
    return list(results.values())


def read_result(run: Run, last: int | None = None) -> Result:
    """Reading only the `last` evaluations keeps a report on thousands of long runs quick."""
    experiment = run.record.experiment
    if last and not (experiment.steps and experiment.online_steps):
        episodes = run.read_evaluations(last * experiment.eval_episodes or None)
    else:
        episodes = run.read_evaluations()
    final = sum(episode.step == experiment.total_steps for episode in episodes)
    if run.status == "done" and run.record.simulator and final != experiment.eval_episodes:
        raise InputError(
            f"{run.path / EVALUATIONS} has {final} of the last evaluation's {experiment.eval_episodes} "
            "episodes. Restore it, or remove its folder and train again."
        )
    return Result(
        experiment.dataset.origin.name,
        experiment.agent,
        run.seed,
        run.status,
        summarize_by_step(episodes, experiment.task),
        experiment.steps,
        experiment.online_steps,
        str(run.path),
        run,
    )
