"""One seed's outcome, from a run folder or another tool's table."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from offbench.errors import InputError
from offbench.reporting.results.counts import FINISHED, Outcome
from offbench.reporting.results.estimates import EstimatesByStep, read_estimates
from offbench.runs.evaluations import Evaluation, summarize_by_step
from offbench.runs.folder import EVALUATIONS, EstimateResult, Run
from offbench.runs.inventory import read_standings
from offbench.runs.record import RunRecord
from offbench.runs.standing import Standing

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
    outcome: Outcome
    evaluations: dict[int, Evaluation]
    """By step. Of a run, only as many from the end as were asked for."""
    offline_steps: int | None
    """With `online_steps`, None where a table does not say."""
    online_steps: int | None
    source: str
    run: Run | None = None
    standing: Standing | None = None
    """None for another tool's result."""
    estimates: dict[str, EstimatesByStep] = field(default_factory=dict)
    """By estimator."""

    @property
    def record(self) -> RunRecord | None:
        """Its own, or that of another seed of its experiment."""
        return self.standing.record if self.standing else None

    @property
    def is_finished(self) -> bool:
        return self.outcome in FINISHED

    @property
    def pretrained(self) -> Evaluation | None:
        """In a run that fine-tunes, the evaluation just before it does."""
        is_trained = self.offline_steps or (self.record and self.record.experiment.start)
        return self.evaluations.get(self.offline_steps or 0) if is_trained and self.online_steps else None

    @property
    def final_estimates(self) -> dict[str, EstimateResult]:
        """By estimator, of the policy that the run ended with."""
        if self.run is None:
            return {}
        record = self.run.record
        end = record.step if record.stopped_early else record.experiment.total_steps
        return {name: by_step[end] for name, by_step in self.estimates.items() if end in by_step}

    def episode_scores(self) -> list[float]:
        """Of the last evaluation. Another tool's result has none."""
        if self.run is None or not self.evaluations or (task := self.run.record.experiment.task) is None:
            return []
        episodes = self.run.read_evaluations(self.run.record.experiment.eval_episodes)
        scores = (task.score(each.total_reward, each.success) for each in episodes)
        return [score for score in scores if score is not None]

    def worst_drop(self, field: str) -> float | None:
        """How far the lowest evaluation while fine-tuning is below the pretrained one, or 0."""
        if self.pretrained is None or getattr(self.pretrained, field) is None:
            return None
        since = [each for step, each in self.evaluations.items() if step >= (self.offline_steps or 0)]
        return float(getattr(self.pretrained, field) - min(getattr(each, field) for each in since))


def read_results(paths: Sequence[Path], last: int | None) -> list[Result]:
    """Every seed that was asked for below `paths`, once."""

    def in_order_given(each: Standing) -> tuple[list[bool], str]:
        return [not (each.folder and each.folder.is_relative_to(path)) for path in paths], each.path or ""

    results: dict[object, Result] = {}
    for standing in sorted(read_standings(paths), key=in_order_given):
        result, record = _result_of(standing, last), standing.record
        identity = (standing.key, standing.seed, str(record.simulator)) if record else len(results)
        if twin := results.get(identity):
            result, dropped = sorted((twin, result), key=lambda each: not each.is_finished)
            if dropped.run:
                log.warning("%s repeats %s, so it is not counted again.", dropped.source, result.source)
        results[identity] = result
    return list(results.values())


def read_result(run: Run, last: int | None = None) -> Result:
    """Reading only the `last` evaluations keeps a report on thousands of long runs quick."""
    record, experiment = run.record, run.record.experiment
    if last and not ((experiment.steps or experiment.start) and experiment.online_steps):
        episodes = run.read_evaluations(last * experiment.eval_episodes or None)
    else:
        episodes = run.read_evaluations()
    outcome: Outcome = (
        "done" if run.status == "done" else "failed" if run.status == "failed" else "unfinished"
    )
    end = experiment.total_steps
    if outcome == "done" and record.stopped_early:
        outcome = "stopped early" if episodes or not record.simulator else "unfinished"
        end = episodes[-1].step if episodes else end
    final = sum(episode.step == end for episode in episodes)
    if outcome in FINISHED and record.simulator and final != experiment.eval_episodes:
        raise InputError(
            f"{run.path / EVALUATIONS} has {final} of the last evaluation's {experiment.eval_episodes} "
            "episodes. Restore it, or remove its folder and train again."
        )
    result = _unevaluated(record, run.seed, outcome, str(run.path))
    return replace(result, evaluations=summarize_by_step(episodes, experiment.task), run=run)


def _result_of(standing: Standing, last: int | None) -> Result:
    outcome: Outcome = "unreadable" if standing.folder else "failed" if standing.error else "never started"
    if standing.run:
        try:
            result = read_result(standing.run, last)
            # Only a sweep's ledger knows that a process crashed.
            outcome = "failed" if standing.status == "failed" else result.outcome
            return replace(result, outcome=outcome, standing=standing, estimates=read_estimates(standing.run))
        except InputError as error:
            log.warning("Skipped a run. %s", error)
            standing = replace(standing, error=str(error))
    source = standing.path or ""
    if standing.record:
        return replace(_unevaluated(standing.record, standing.seed, outcome, source), standing=standing)
    return Result(
        standing.dataset, standing.agent, standing.seed, outcome, {}, None, None, source, None, standing
    )


def _unevaluated(record: RunRecord, seed: int, outcome: Outcome, source: str) -> Result:
    experiment = record.experiment
    name, lengths = experiment.dataset.origin.name, (experiment.steps, experiment.online_steps)
    return Result(name, experiment.agent, seed, outcome, {}, *lengths, source)
