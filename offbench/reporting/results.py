"""Reading run folders into what a report needs of each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from offbench.errors import InputError
from offbench.runs.evaluations import Evaluation, summarize_by_step
from offbench.runs.folder import EVALUATIONS, Run, find_run_folders, open_run

log = logging.getLogger(__name__)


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
    experiment, episodes = run.record.experiment, run.read_evaluations()
    final = sum(episode.step == experiment.total_steps for episode in episodes)
    if run.status == "done" and run.record.simulator and final != experiment.eval_episodes:
        raise InputError(
            f"{run.path / EVALUATIONS} has {final} of the last evaluation's {experiment.eval_episodes} "
            "episodes. Restore it, or remove its folder and train again."
        )
    return Result(run, summarize_by_step(episodes, experiment.task))
