"""Results pooled into the cells of a dataset-by-agent table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.reporting.filtering import check_key
from offbench.reporting.labels import (
    Row,
    agent_facts,
    agent_labels,
    dataset_labels,
    parse_dataset_label,
    with_facts,
)
from offbench.reporting.results import Protocol, Result, read_result
from offbench.reporting.statistics import estimate, variance
from offbench.runs.evaluations import Evaluation
from offbench.runs.record import Experiment
from offbench.tasks.task import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Cell:
    row: Row
    grouping: str
    """The settings that the report is grouped by, as they read after a label."""
    agent: str
    results: Sequence[Result]
    protocol: Protocol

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
        return [result.run.record.experiment for result in self.results if result.run]

    @property
    def task(self) -> Task | None:
        return next((experiment.task for experiment in self.experiments), None)

    @cached_property
    def finished(self) -> list[Result]:
        return [result for result in self.results if result.status == "done"]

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

    def summary(self) -> dict[str, Any]:
        """One line of the report. A value that is not known is None."""
        finished, task = self.finished, self.task
        failed = sum(result.status == "failed" for result in self.results)
        pretrained = [result.pretrained for result in finished if result.pretrained]
        own_return = _mean(experiment.dataset.mean_return for experiment in self.experiments)
        lengths = max(((each.offline_steps, each.online_steps) for each in self.results), key=_total)
        return {
            "dataset": self.dataset,
            "agent": self.agent,
            "seeds": len(finished),
            "failed": failed,
            "unfinished": len(self.results) - len(finished) - failed,
            **_described("score", self.scores),
            **_described("return", self.returns),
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

    def curve(self) -> Iterator[dict[str, Any]]:
        """One line for each evaluation of each finished run."""
        for result in (result for result in self.finished if result.offline_steps is not None):
            try:
                evaluations = (read_result(result.run) if result.run else result).evaluations
            except InputError as error:
                log.warning("Skipped a run's curve. %s", error)
                continue
            for step, (raw, _, score) in evaluations.items():
                line = {"dataset": self.dataset, "agent": self.agent, "seed": result.seed, "step": step}
                yield line | {"return": raw, "score": score, "offline_steps": result.offline_steps}


def pool(results: Sequence[Result], protocol: Protocol, by: Sequence[str]) -> list[Cell]:
    own = [result for result in results if result.run]
    records = [result.run.record for result in results if result.run]
    rows, settings = dataset_labels(records), [agent_facts(record) if by else {} for record in records]
    for key in by:
        check_key(key, settings)
    groupings = [with_facts("", {key: each[key] for key in by if key in each}) for each in settings]
    agents = agent_labels(records, [row.label + each for row, each in zip(rows, groupings, strict=True)], by)

    members, shared_rows = defaultdict(list), dict[str, Row]()
    for result, row, grouping, agent in zip(own, rows, groupings, agents, strict=True):
        members[shared_rows.setdefault(row.label, row), grouping, agent].append(result)
    taken = {*agents, *(result.agent for result in own)}
    for result in (result for result in results if not result.run):
        row = shared_rows.setdefault(result.dataset, parse_dataset_label(result.dataset))
        members[row, "", result.agent + " (imported)" * (result.agent in taken)].append(result)
    cells = [Cell(*place, each, protocol) for place, each in members.items()]
    return sorted(cells, key=_reading_order)


def renamed(cells: Sequence[Cell], names: Mapping[str, str]) -> list[Cell]:
    """An old name is a whole column's label, or an agent's name, whose settings then stay."""
    labels = {cell.agent: cell.agent.partition(" (")[0] for cell in cells}
    for old in names.keys() - {*labels, *labels.values()}:
        raise unknown_name("agent to rename", old, labels)
    new = {
        label: names.get(label, names.get(agent, agent) + label.removeprefix(agent))
        for label, agent in labels.items()
    }
    for name, count in Counter(new.values()).items():
        if count > 1:
            raise InputError(f"{count} columns would be named {name!r}. Give each its own name.")
    return [replace(cell, agent=new[cell.agent]) for cell in cells]


def _reading_order(cell: Cell) -> tuple[Any, ...]:
    """A full dataset, then its subsets by method and growing size."""
    return cell.row.name, cell.row.method or "", cell.row.ratio, cell.dataset, cell.agent


def _described(name: str, values: Sequence[float]) -> dict[str, float | None]:
    mean, low, high = estimate(values)
    deviation = variance(values) ** 0.5 if len(values) > 1 else None
    return {f"{name}_mean": mean, f"{name}_ci_low": low, f"{name}_ci_high": high, f"{name}_std": deviation}


def _all_or_none(values: Iterable[float | None]) -> list[float]:
    """A mean over some of a cell's seeds would pass for one over all of them."""
    listed = list(values)
    return [value for value in listed if value is not None] if None not in listed else []


def _total(lengths: tuple[int | None, int | None]) -> int:
    return sum(filter(None, lengths))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
