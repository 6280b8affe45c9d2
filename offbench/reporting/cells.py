"""Runs pooled into the cells of a dataset-by-agent table."""

from collections import defaultdict
from collections.abc import Sequence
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
        lengths = [final.mean_length for final in finals]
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
            "length_mean": fmean(lengths) if lengths else None,
            "steps": self.experiment.steps,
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
            }
            for result in self.finished
            for step, evaluation in result.evaluations.items()
        ]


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
