"""The tables of estimates: the estimates themselves, and how well they agree with scores."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from offbench.errors import InputError
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, count_seeds
from offbench.reporting.results.comparisons import Line
from offbench.reporting.results.labels import natural_order
from offbench.reporting.statistics.intervals import Estimate, Spread
from offbench.reporting.statistics.ranking import random_regret, regret, spearman
from offbench.reporting.tables.scores import estimate_caption, estimate_entry, measured_entry
from offbench.reporting.tables.table import NOTHING, Table, TableEntry, plus_minus
from offbench.runs.folder import EstimateResult

AGREEMENT = {
    "spearman": "Spearman",
    "regret": "regret@1",
    "supported_regret": "among supported",
    "random_regret": "of a random pick",
}


def estimates_table(cells: Sequence[Cell], spread: Spread) -> Table:
    lines: list[Line] = [
        {"dataset": cell.dataset, "agent": cell.agent, **each.summary(), "seeds": len(cell.finished)}
        | cell.counts._asdict()
        | {"settings": cell.settings}
        for cell in cells
        for each in cell.estimates.values()
    ]
    if not lines:
        raise InputError("No finished run has an estimate. Train with --estimate, or choose another --table.")
    agents, rows = sorted({line["agent"] for line in lines}, key=natural_order), []
    for names, own in grouped(lines, itemgetter("dataset", "estimator")).items():
        entries = {line["agent"]: estimate_entry(line, spread) for line in own}
        data = measured_entry("discounted", Estimate(own[0]["data_discounted_return"]))
        rows.append([*map(TableEntry, names), *(entries.get(agent, NOTHING) for agent in agents), data])
    caption = [*estimate_caption(lines, spread), "the data: the discounted return of its own episodes."]
    return Table("Estimates", ["dataset", "estimator", *agents, "the data"], rows, caption, lines, labels=2)


def agreement_table(cells: Sequence[Cell]) -> Table:
    lines: list[Line] = []
    for dataset, row in grouped(cells, lambda cell: cell.dataset).items():
        policies: dict[str, list[tuple[EstimateResult, float]]] = defaultdict(list)
        is_scored = any(cell.scores for cell in row)
        for result in (result for cell in row for result in cell.finished):
            figure = row[0].protocol.figure(result.evaluations, result.source)
            if figure and (truth := figure.score if is_scored else figure.mean_return) is not None:
                for estimator, found in result.final_estimates.items():
                    policies[estimator].append((found, truth))
        lines += [
            {"dataset": dataset, "estimator": estimator} | _agreement(own) | count_seeds(row)._asdict()
            for estimator, own in sorted(policies.items())
            if len(own) > 1
        ]
    if not lines:
        raise InputError(
            "No dataset has two runs with both an estimate and an evaluation. Train with --estimate in an "
            "environment, or choose another --table."
        )
    rows = [
        [
            *(TableEntry(line[key]) for key in ("dataset", "estimator")),
            *(TableEntry(str(line[key]), line[key]) for key in ("policies", "unsupported")),
            *(plus_minus(Estimate(line[key]), 2) for key in AGREEMENT),
        ]
        for line in lines
    ]
    caption = [
        f"How well the estimates of the runs' final policies rank them by the score of {cells[0].protocol}. "
        "An estimate is discounted, and a score is not.",
        "regret@1: how far the policy with the highest estimate falls short of the best, as a share of best "
        "minus worst. among supported: the same, if unsupported policies are never picked.",
    ]
    header = ["dataset", "estimator", "policies", "unsupported", *AGREEMENT.values()]
    return Table("Agreement of estimates", header, rows, caption, lines, labels=2)


def _agreement(policies: Sequence[tuple[EstimateResult, float]]) -> Line:
    estimates, truths = [each.estimate for each, _ in policies], [truth for _, truth in policies]
    trusted = [each.estimate if each.supported else math.nan for each, _ in policies]
    unsupported = sum(not each.supported for each, _ in policies)
    figures = {
        "spearman": spearman(estimates, truths),
        "regret": regret(estimates, truths),
        "supported_regret": regret(trusted, truths) if unsupported < len(policies) else math.nan,
        "random_regret": random_regret(truths),
    }
    known = {name: None if math.isnan(value) else value for name, value in figures.items()}
    return {"policies": len(policies), "unsupported": unsupported, **known}
