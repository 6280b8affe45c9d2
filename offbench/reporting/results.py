"""Reading run folders into what a report needs of each."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from offbench.errors import InputError
from offbench.runs.folder import EVALUATIONS, Episode, Run, find_run_folders, open_run
from offbench.tasks.task import Task, success_rate

log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    mean_return: float
    mean_length: float
    score: float | None


@dataclass(frozen=True)
class Result:
    run: Run
    evaluations: dict[int, Evaluation]
    """By step."""

    @property
    def final(self) -> Evaluation | None:
        """The last evaluation, never the best one."""
        return self.evaluations.get(self.run.record.experiment.total_steps)

    @property
    def pretrained(self) -> Evaluation | None:
        """In a run that fine-tunes, the evaluation just before it does."""
        experiment = self.run.record.experiment
        return self.evaluations.get(experiment.steps) if experiment.online_steps else None

    def worst_drop(self, field: str) -> float | None:
        """How far the lowest evaluation while fine-tuning is below the pretrained one, or 0."""
        if self.pretrained is None or getattr(self.pretrained, field) is None:
            return None
        since = [each for step, each in self.evaluations.items() if step >= self.run.record.experiment.steps]
        return float(getattr(self.pretrained, field) - min(getattr(each, field) for each in since))


def read_results(paths: Sequence[Path]) -> list[Result]:
    """Every run below `paths`, once. A damaged folder is named and skipped."""
    folders = {folder.resolve(): folder for path in paths for folder in find_run_folders(path)}
    results: dict[tuple[str, int, str], Result] = {}
    for folder in folders.values():
        try:
            result = read_result(open_run(folder))
        except InputError as error:
            log.warning("Skipped a run. %s", error)
            continue
        record = result.run.record
        identity = (record.experiment.key, record.seed, str(record.simulator))
        if twin := results.get(identity):
            kept, dropped = sorted((twin, result), key=lambda each: each.run.status != "done")
            log.warning("%s repeats %s, so it is not counted again.", dropped.run.path, kept.run.path)
            result = kept
        results[identity] = result
    if not results:
        raise InputError(
            f"No runs were found in {', '.join(map(str, paths))}. Give the --out of `offbench train`."
        )
    return list(results.values())


def read_result(run: Run) -> Result:
    experiment = run.record.experiment
    by_step = defaultdict(list)
    for episode in run.read_evaluations():
        by_step[episode.step].append(episode)
    final = by_step.get(experiment.total_steps, [])
    if run.status == "done" and run.record.simulator and len(final) != experiment.eval_episodes:
        raise InputError(
            f"{run.path / EVALUATIONS} has {len(final)} of the last evaluation's {experiment.eval_episodes} "
            "episodes. Restore it, or remove its folder and train again."
        )
    return Result(run, {step: _summarize(episodes, experiment.task) for step, episodes in by_step.items()})


def _summarize(episodes: Sequence[Episode], task: Task | None) -> Evaluation:
    mean_return = fmean(episode.total_reward for episode in episodes)
    score = task.score(mean_return, success_rate(each.success for each in episodes)) if task else None
    return Evaluation(mean_return, fmean(episode.length for episode in episodes), score)
