"""One column an agent: its settings picked on some seeds and reported on the others, or fixed by the user."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal, NamedTuple

import pandas as pd

from offbench.errors import InputError
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, Choice
from offbench.runs.record import canonical

Criterion = Literal["score", "estimate"]
Candidate = tuple[Cell, ...]
"""One choice of settings: its cell on each of the datasets that it would be picked for."""


class SelectionRule(NamedTuple):
    seeds: tuple[int, ...]
    by: Criterion | None = None
    """With None, by score where there is one, and else by estimate."""
    once: bool = False
    """For all datasets together."""


class Merit(NamedTuple):
    """How a cell did on the seeds that settings are picked on."""

    value: float
    measure: str
    seeds: int


def select(cells: Sequence[Cell], rule: SelectionRule) -> list[Cell]:
    """What became of the other seeds has no bearing on which settings win."""
    seeds = {result.seed for cell in cells for result in cell.results}
    for seed in (seed for seed in rule.seeds if seed not in seeds):
        raise InputError(
            f"No run has seed {seed}, so settings cannot be picked on it. "
            f"Give --select-on some of {', '.join(sorted(map(str, seeds)))}."
        )
    if rule.by == "estimate" and not any(cell.estimates for cell in cells):
        raise InputError(
            "No run has an estimate to pick by. Train with --estimate, or leave out --select-by."
        )
    contests = grouped(cells, lambda cell: (cell.group if rule.once else cell.dataset, cell.family))
    return [cell for own in contests.values() for cell in _winners(own, rule)]


def merge(cells: Sequence[Cell]) -> list[Cell]:
    """For settings that were fixed for each dataset beforehand."""
    for (dataset, family), own in grouped(cells, lambda cell: (cell.dataset, cell.family)).items():
        if len(own) > 1:
            raise InputError(
                f"{family} has {len(own)} settings on {dataset}, such as {own[0].agent} and {own[1].agent}. "
                "Pick among them with --select-on, or keep one with --where."
            )
    return [replace(cell, agent=cell.family, choice=Choice(cell.agent)) for cell in cells]


def _winners(cells: Sequence[Cell], rule: SelectionRule) -> list[Cell]:
    """Of one agent, a cell for each dataset."""
    rows = list(grouped(cells, lambda cell: cell.dataset).values())
    on_seeds = {cell: replace(cell, results=cell.on_seeds(rule.seeds)) for cell in cells}
    merits = {
        cell: merit
        for row in rows
        for cell, merit in zip(row, _merits([on_seeds[cell] for cell in row], rule.by), strict=True)
        if merit
    }
    candidates = _candidates(rows)
    tried = [
        candidate
        for candidate in candidates
        if any(result.outcome != "never started" for cell in candidate for result in on_seeds[cell].results)
    ]
    eligible = candidates if len(candidates) == 1 else _most_complete(tried, merits)
    choice = Choice(None, max(len(eligible), len(tried)), max(0, len(tried) - len(eligible)))
    if not eligible:
        return [replace(row[0], agent=row[0].family, results=[], settings={}, choice=choice) for row in rows]
    winners = []
    for cell in _best(eligible, merits):
        value, measure, _ = merits.get(cell, (None, None, 0))
        own = choice._replace(winner=cell.agent, measure=measure, value=value)
        others = [result for result in cell.results if result.seed not in rule.seeds]
        winners.append(replace(cell, agent=cell.family, results=others, choice=own))
    return winners


def _merits(row: Sequence[Cell], by: Criterion | None) -> list[Merit | None]:
    """In one measure for the whole row. An estimate counts only if it is supported for every seed."""
    if by == "estimate" or (by is None and not any(cell.scores or cell.returns for cell in row)):
        if len(estimators := sorted({name for cell in row for name in cell.estimates})) > 1:
            raise InputError(
                f"{row[0].family} on {row[0].dataset} has estimates that cannot be compared: "
                f"{'; '.join(estimators)}. Choose one kind with --estimator."
            )
        measure, found = "estimate", [cell.main_estimates for cell in row]
        values = [[] if each.unsupported else each.values for each in found]
    elif any(cell.scores for cell in row):
        measure, values = "score", [cell.scores for cell in row]
    else:
        measure, values = "return", [cell.returns for cell in row]
    return [Merit(fmean(each), measure, len(each)) if each else None for each in values]


def _candidates(rows: Sequence[Sequence[Cell]]) -> list[Candidate]:
    """Cells on different datasets are one choice if they share a label, or each value that was varied.

    The second finds a value that is one dataset's preset, where its label reads "default".
    """
    varied = sorted({key for row in rows for key in varied_settings(row)})
    alike: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in (cell for row in rows for cell in row):
        alike[cell.agent].append(cell)
        alike[canonical([cell.settings.get(key) for key in varied])].append(cell)
    datasets = [row[0].dataset for row in rows]
    found = dict.fromkeys(tuple(own) for own in alike.values() if [cell.dataset for cell in own] == datasets)
    if not found:
        raise InputError(
            f"No setting of {rows[0][0].family} was run on all of its {len(rows)} datasets. "
            "Leave out --select-once, or choose datasets with --where."
        )
    return list(found)


def varied_settings(cells: Sequence[Cell]) -> list[str]:
    """Those on which the cells that have runs do not agree."""
    settings = [cell.settings for cell in cells if cell.settings]
    keys = sorted({key for own in settings for key in own})
    return [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]


def _most_complete(candidates: Sequence[Candidate], merits: dict[Cell, Merit]) -> list[Candidate]:
    """A mean over the seeds that survived would flatter a setting that lost some."""
    judged = {cell.dataset for cell in merits}
    seeds = {
        candidate: sum(merits[cell].seeds for cell in candidate if cell in merits)
        for candidate in candidates
        if judged and judged == {cell.dataset for cell in candidate if cell in merits}
    }
    most = max(seeds.values(), default=0)
    return [candidate for candidate, count in seeds.items() if count == most]


def _best(candidates: Sequence[Candidate], merits: dict[Cell, Merit]) -> Candidate:
    """By the mean score, or by the mean rank where the datasets' figures share no scale."""
    if len(candidates) == 1:
        return candidates[0]
    found = [[merits[cell] for cell in candidate if cell in merits] for candidate in candidates]
    values = pd.DataFrame([[merit.value for merit in own] for own in found])
    is_one_scale = all(merit.measure == "score" for merit in found[0])
    return candidates[int((values if is_one_scale else values.rank()).mean(axis=1).argmax())]
