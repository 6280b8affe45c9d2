"""The tables across datasets: aggregates, profiles and improvement."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from offbench.errors import InputError
from offbench.reporting.results.comparisons import Comparison, Line
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.results.reading import Protocol
from offbench.reporting.statistics.aggregates import Scores, aggregate, improvement, profile
from offbench.reporting.statistics.intervals import Estimate
from offbench.reporting.tables.table import Table, TableEntry, bracketed

METRICS = {"mean": "mean", "median": "median", "iqm": "IQM", "optimality_gap": "optimality gap"}
SHOWN_THRESHOLDS = (0, 25, 50, 75, 100)


class Compared(NamedTuple):
    """One agent in one comparison."""

    agent: str
    group: str
    scores: Scores
    counts: SeedCounts
    left_out: int

    @property
    def label(self) -> TableEntry:
        return TableEntry(self.agent + self.group, remarks=self.counts.remarks_with_total)

    def line(self, which: Line, figure: Estimate, **sizes: int) -> Line:
        line = {"agent": self.label.text, **which, "value": figure.mean}
        line |= {"ci_low": figure.low, "ci_high": figure.high, **sizes}
        return line | self.counts._asdict() | {"datasets_left_out": self.left_out}


def aggregates_table(comparisons: Sequence[Comparison], protocol: Protocol) -> Table:
    rows, lines = [], []
    for each in _compared(comparisons):
        found = aggregate(each.scores) if each.scores else dict.fromkeys(METRICS, Estimate())
        rows.append([each.label, *map(bracketed, found.values())])
        sizes = {"datasets": len(each.scores), "runs": sum(map(len, each.scores))}
        lines += [each.line({"metric": metric}, figure, **sizes) for metric, figure in found.items()]
    caption = [
        *_caption("Normalized scores", comparisons, protocol),
        "IQM: the mean of the middle half of the runs. Optimality gap: the mean shortfall from 100.",
    ]
    return Table("Aggregates", ["agent", *METRICS.values()], rows, caption, lines)


def profiles_table(comparisons: Sequence[Comparison], protocol: Protocol) -> Table:
    runs = [score for each in _compared(comparisons) for own in each.scores for score in own]
    thresholds = sorted({*np.linspace(min(0, *runs), max(100, *runs), 101).tolist(), *SHOWN_THRESHOLDS})
    rows, lines = [], []
    for each in _compared(comparisons):
        shares = profile(each.scores, thresholds) if each.scores else [Estimate()] * len(thresholds)
        found = dict(zip(thresholds, shares, strict=True))
        rows.append([each.label, *(bracketed(found[threshold], 2) for threshold in SHOWN_THRESHOLDS)])
        lines += [each.line({"threshold": threshold}, share) for threshold, share in found.items()]
    caption = list(_caption("The share of runs above each score", comparisons, protocol))
    return Table("Profiles", ["agent", *(f"above {each}" for each in SHOWN_THRESHOLDS)], rows, caption, lines)


def improvement_table(comparisons: Sequence[Comparison], protocol: Protocol) -> Table:
    compared = {(each.group, each.agent): each for each in _compared(comparisons)}
    found = {}
    for ours, theirs in combinations(compared.values(), 2):
        if ours.group == theirs.group:
            wins = improvement(ours.scores, theirs.scores) if ours.scores and theirs.scores else Estimate()
            losses = (None if part is None else 1 - part for part in (wins.mean, wins.high, wins.low))
            found[ours.group, ours.agent, theirs.agent] = wins
            found[ours.group, theirs.agent, ours.agent] = Estimate(*losses)
    if all(each.mean is None for each in found.values()):
        raise InputError("There is no second agent to improve on. Add one's runs, or choose another --table.")
    agents = sorted({agent for _, agent, _ in found})
    rows = [
        [compared[name].label, *(bracketed(found.get((*name, other), Estimate()), 2) for other in agents)]
        for name in sorted({key[:2] for key in found})
    ]
    lines = [
        compared[group, agent].line({"over": other + group}, found[group, agent, other])
        | {f"over_{key}": count for key, count in compared[group, other].counts._asdict().items()}
        for group, agent, other in sorted(found)
    ]
    what = "The probability that a run of the row's agent beats one of the column's"
    caption = _caption(what, comparisons, protocol)
    return Table("Probability of improvement", ["agent", *agents], rows, list(caption), lines)


def _held(comparisons: Sequence[Comparison]) -> list[Comparison]:
    if not (held := [comparison for comparison in comparisons if comparison.datasets]):
        raise InputError(
            "No dataset has a score for every agent. Choose agents that share some, with --where agent=NAME."
        )
    return held


def _compared(comparisons: Sequence[Comparison]) -> list[Compared]:
    """An agent that has no scores to compare is listed with none, if it has seeds to account for."""
    held = {each.group for each in _held(comparisons)}
    return [
        Compared(agent, each.group, each.scores.get(agent, []), counts, len(each.left_out))
        for each in comparisons
        for agent, counts in each.counts.items()
        if each.group in held or counts.missing
    ]


def _caption(what: str, comparisons: Sequence[Comparison], protocol: Protocol) -> Iterator[str]:
    counts = sorted({len(comparison.datasets) for comparison in _held(comparisons)})
    over = f"{' or '.join(map(str, counts))} dataset{'s' * (counts != [1])}"
    yield f"{what}, by {protocol}, over {over}, with 95% stratified bootstrap intervals."
    runs = min(sum(map(len, each.scores)) for each in _compared(comparisons) if each.scores)
    if runs < 10:
        yield f"With only {runs} runs of an agent, a bootstrap's intervals are too narrow."
    if left_out := [dataset for comparison in comparisons for dataset in comparison.left_out]:
        yield f"Left out, since not every agent has a score there: {', '.join(left_out)}."
