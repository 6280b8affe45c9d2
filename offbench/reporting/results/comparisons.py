"""What may be compared with what: the best of a row, a subset with its parent, and agents across datasets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, count_seeds
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.statistics.aggregates import Scores
from offbench.reporting.statistics.intervals import differ

Line = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """The agents of one group, on the datasets where every one of them has a score."""

    group: str
    datasets: list[str]
    left_out: list[str]
    scores: dict[str, Scores]
    counts: dict[str, SeedCounts]
    """Over all of the group's datasets, since one that an agent failed on is left out. These agents also
    include those that have no score for want of finished seeds."""


def compare_agents(cells: Sequence[Cell]) -> list[Comparison]:
    found = []
    for group, own in grouped(cells, lambda cell: cell.group).items():
        scores = {(cell.agent, cell.dataset): cell.scores for cell in own if cell.scores}
        agents, datasets = sorted({agent for agent, _ in scores}), dict.fromkeys(cell.dataset for cell in own)
        shared = dict.fromkeys(
            each for each in datasets if agents and all((agent, each) in scores for agent in agents)
        )
        by_agent: dict[str, Scores] = {agent: [scores[agent, each] for each in shared] for agent in agents}
        counts = {agent: count_seeds(each) for agent, each in grouped(own, lambda cell: cell.agent).items()}
        counts = {agent: each for agent, each in sorted(counts.items()) if agent in by_agent or each.missing}
        left_out = [each for each in datasets if each not in shared]
        found.append(Comparison(group, list(shared), left_out, by_agent, counts))
    return found


def leaders(samples: Mapping[str, Scores]) -> set[str]:
    """The best, and those that cannot be told from it. With no rival there is none."""
    if len(samples) < 2:
        return set()
    best = max(samples.values(), key=lambda each: fmean(map(fmean, each)))
    return {name for name, each in samples.items() if not differ(each, best)}


def compared_lines(cells: Sequence[Cell]) -> list[Line]:
    """Each cell's summary, with whether it leads its row, and how much of the full data's score it keeps."""
    lines, leading = [cell.summary() for cell in cells], set()
    for dataset, row in grouped(cells, lambda cell: cell.dataset).items():
        scored = any(cell.scores for cell in row)
        samples = {
            cell.agent: [values] for cell in row if (values := cell.scores if scored else cell.returns)
        }
        leading |= {(dataset, agent) for agent in leaders(samples)}
    full: dict[str, dict[str, float]] = defaultdict(dict)
    for line in (line for line in lines if line["method"] == "full" and line["score_mean"] is not None):
        full[line["parent"]][line["agent"]] = line["score_mean"]
    for line, cell in zip(lines, cells, strict=True):
        whole = full[line["parent"]]
        line["best"] = (line["dataset"], line["agent"]) in leading
        line["retention"] = _share(line["score_mean"], whole.get(line["agent"]))
        line["share_of_best"] = _share(line["score_mean"], max(whole.values(), default=None))
        line |= cell.counts._asdict() | cell.main_estimates.summary() | cell.provenance()
    return lines


def _share(score: float | None, of: float | None) -> float | None:
    return score / of if score is not None and of is not None and of > 0 else None
