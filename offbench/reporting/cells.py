"""Runs pooled into the cells of a dataset-by-agent table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from offbench.reporting.labels import agent_labels, dataset_labels
from offbench.reporting.results import Result
from offbench.reporting.statistics import estimate
from offbench.runs.record import Experiment


@dataclass(frozen=True)
class Cell:
    dataset: str
    agent: str
    results: Sequence[Result]

    @property
    def experiment(self) -> Experiment:
        return self.results[0].run.record.experiment

    @property
    def finished(self) -> list[Result]:
        return [result for result in self.results if result.run.status == "done"]

    def summary(self) -> dict[str, Any]:
        """One line of the report. A value that is not known is None."""
        finished, task = self.finished, self.experiment.task
        failed = sum(result.run.status == "failed" for result in self.results)
        finals = [result.final for result in finished if result.final]
        pretrained = [result.pretrained for result in finished if result.pretrained]
        raw = estimate([final.mean_return for final in finals])
        score = estimate([final.score for final in finals if final.score is not None])
        return {
            "dataset": self.dataset,
            "agent": self.agent,
            "seeds": len(finished),
            "failed": failed,
            "unfinished": len(self.results) - len(finished) - failed,
            "score_mean": score.mean,
            "score_ci_low": score.low,
            "score_ci_high": score.high,
            "return_mean": raw.mean,
            "return_ci_low": raw.low,
            "return_ci_high": raw.high,
            "length_mean": _mean(final.mean_length for final in finals),
            "offline_score_mean": _mean(each.score for each in pretrained),
            "offline_return_mean": _mean(each.mean_return for each in pretrained),
            "worst_score_drop_mean": _mean(result.worst_drop("score") for result in finished),
            "worst_return_drop_mean": _mean(result.worst_drop("mean_return") for result in finished),
            "steps": self.experiment.steps,
            "online_steps": self.experiment.online_steps,
            "env": task.env_id if task else None,
            "scored_by": task.scored_by if task else None,
            "caveat": task.caveat if task else None,
        }

    def curve(self) -> list[dict[str, Any]]:
        """One line for each evaluation of each finished run."""
        return [
            {
                "dataset": self.dataset,
                "agent": self.agent,
                "seed": result.run.seed,
                "step": step,
                "return": evaluation.mean_return,
                "score": evaluation.score,
                "offline_steps": self.experiment.steps,
            }
            for result in self.finished
            for step, evaluation in result.evaluations.items()
        ]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def pool(results: Sequence[Result]) -> list[Cell]:
    records = [result.run.record for result in results]
    datasets = dataset_labels(records)
    members = defaultdict(list)
    for result, dataset, agent in zip(results, datasets, agent_labels(records, datasets), strict=True):
        members[dataset, agent].append(result)
    cells = [Cell(dataset, agent, each) for (dataset, agent), each in members.items()]
    return sorted(cells, key=_reading_order)


def _reading_order(cell: Cell) -> tuple[Any, ...]:
    """A full dataset, then its subsets by method and growing size."""
    origin = cell.experiment.dataset.origin
    return origin.name, [(each.method, each.rows) for each in origin.selections], cell.dataset, cell.agent
