"""A cell: the results of one agent's seeds on one dataset."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from offbench.grouping import grouped
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.results.estimates import SeedEstimates
from offbench.reporting.results.labels import DatasetLabel
from offbench.reporting.results.reading import Protocol, Result
from offbench.reporting.statistics.intervals import described
from offbench.runs.evaluations import Evaluation
from offbench.runs.record import Experiment
from offbench.tasks.task import Task


class Choice(NamedTuple):
    """How one of an agent's settings came to stand for it."""

    winner: str | None = None
    """The label of its own column."""
    tried: int = 1
    passed_over: int = 0
    """Those that lacked a seed's figure, or a supported estimate."""
    measure: str | None = None
    value: float | None = None
    """The winner's mean on the seeds that picked it."""


@dataclass(frozen=True, eq=False)
class Cell:
    row: DatasetLabel
    grouping: str
    """The settings that the report is grouped by, as they read after a label."""
    agent: str
    results: Sequence[Result]
    protocol: Protocol
    family: str
    """The agent's name, whatever its settings."""
    settings: Mapping[str, Any]
    """Empty where no run has a record."""
    choice: Choice | None = None

    @property
    def dataset(self) -> str:
        return self.row.label + self.grouping

    @property
    def group(self) -> str:
        """Cells are averaged across datasets only within one group: a kind of subset, and a grouping."""
        return (
            f" [{self.row.method} {100 * self.row.ratio:.3g}%]" if self.row.method else ""
        ) + self.grouping

    @property
    def experiments(self) -> list[Experiment]:
        return [result.record.experiment for result in self.results if result.record]

    @property
    def task(self) -> Task | None:
        return next((experiment.task for experiment in self.experiments), None)

    @cached_property
    def finished(self) -> list[Result]:
        return [result for result in self.results if result.is_finished]

    @property
    def counts(self) -> SeedCounts:
        return count_seeds([self])

    @cached_property
    def figures(self) -> list[Evaluation]:
        return list(
            filter(None, (self.protocol.figure(each.evaluations, each.source) for each in self.finished))
        )

    @cached_property
    def scores(self) -> list[float]:
        return _all_or_none(figure.score for figure in self.figures)

    @cached_property
    def returns(self) -> list[float]:
        return _all_or_none(figure.mean_return for figure in self.figures)

    @cached_property
    def estimates(self) -> dict[str, SeedEstimates]:
        """By estimator."""
        found = [each for result in self.finished for each in result.final_estimates.items()]
        by_estimator = sorted(grouped(found, lambda each: each[0]).items())
        return {name: SeedEstimates(name, [line for _, line in own]) for name, own in by_estimator}

    @property
    def main_estimates(self) -> SeedEstimates:
        """Those of the estimator that covers the most seeds."""
        return max(self.estimates.values(), key=lambda each: len(each.lines), default=SeedEstimates())

    def on_seeds(self, seeds: Collection[int]) -> list[Result]:
        return [result for result in self.results if result.seed in seeds]

    def by_seed(self, measure: str) -> dict[int | str, float]:
        """Scores or returns. A seed that was trained on several draws of a subset has their mean."""
        seeds = [result.seed for result in self.finished if result.evaluations]
        values = zip(seeds, self.scores if measure == "score" else self.returns, strict=False)
        return {
            seed: fmean(each[1] for each in own)
            for seed, own in grouped(values, lambda each: each[0]).items()
        }

    def summary(self) -> dict[str, Any]:
        """One line of the report. A value that is not known is None."""
        finished, task, counts = self.finished, self.task, self.counts
        pretrained = [result.pretrained for result in finished if result.pretrained]
        records = [result.run.record for result in self.results if result.run]
        own_return = _mean(record.experiment.dataset.mean_return for record in records)
        lengths = max(
            ((each.offline_steps, each.online_steps) for each in self.results),
            key=_total,
            default=(None, None),
        )
        return {
            "dataset": self.dataset,
            "agent": self.agent,
            "seeds": len(finished),
            "failed": counts.failed,
            "unfinished": counts.unfinished,
            **described("score", self.scores),
            **described("return", self.returns),
            "length_mean": _mean(figure.mean_length for figure in self.figures),
            "offline_score_mean": _mean(each.score for each in pretrained),
            "offline_return_mean": _mean(each.mean_return for each in pretrained),
            "worst_score_drop_mean": _mean(result.worst_drop("score") for result in finished),
            "worst_return_drop_mean": _mean(result.worst_drop("mean_return") for result in finished),
            "data_score_mean": task.score(own_return) if task and own_return is not None else None,
            "data_return_mean": own_return,
            "parent": self.row.parent + self.grouping,
            "method": self.row.method or "full",
            "ratio": self.row.ratio,
            "steps": lengths[0],
            "online_steps": lengths[1],
            "protocol": str(self.protocol),
            "env": task.env_id if task else None,
            "scored_by": task.scored_by if task else None,
            "caveat": task.caveat if task else None,
        }

    def provenance(self) -> dict[str, Any]:
        """The keys of its line that say which settings it has, and how they were picked."""
        winner, tried, _, measure, value = self.choice or (None,) * 5
        line = {"selected": winner, "tried": tried, "selected_by": measure, "selection_mean": value}
        return line | {"settings": self.settings}


def count_seeds(cells: Iterable[Cell]) -> SeedCounts:
    return SeedCounts.of(result.outcome for cell in cells for result in cell.results)


def _all_or_none(values: Iterable[float | None]) -> list[float]:
    """A mean over some of a cell's seeds would pass for one over all of them."""
    listed = list(values)
    return [value for value in listed if value is not None] if None not in listed else []


def _total(lengths: tuple[int | None, int | None]) -> int:
    return sum(filter(None, lengths))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
