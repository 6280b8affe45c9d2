"""Which cell each result belongs to, and what the cells are called."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.grouping import Item, grouped
from offbench.reporting.results.cells import Cell
from offbench.reporting.results.filtering import check_key
from offbench.reporting.results.labels import (
    DatasetLabel,
    agent_facts,
    agent_labels,
    dataset_labels,
    parse_dataset_label,
    run_settings,
    with_facts,
)
from offbench.reporting.results.reading import Protocol, Result

log = logging.getLogger(__name__)


def pool(results: Sequence[Result], protocol: Protocol, by: Sequence[str]) -> list[Cell]:
    own = [(result, result.standing) for result in results if result.standing and result.record]
    records = [result.record for result in results if result.record]
    rows, settings = dataset_labels(records), agent_facts(records) if by else [{}] * len(records)
    for key in by:
        check_key(key, settings)
    groupings = [with_facts("", {key: each[key] for key in by if key in each}) for each in settings]
    datasets = [row.label + each for row, each in zip(rows, groupings, strict=True)]
    agents = agent_labels(records, [standing.key for _, standing in own], datasets, by)

    members, shared_rows = defaultdict(list), dict[str, DatasetLabel]()
    planned_rows, planned_columns = defaultdict(set), defaultdict(set)
    for (result, standing), row, grouping, agent in zip(own, rows, groupings, agents, strict=True):
        members[row := shared_rows.setdefault(row.label, row), grouping, agent].append(result)
        if standing.planned:
            planned_rows[standing.dataset].add(row)
            planned_columns[standing.agent, standing.steps].add((grouping, agent))
    occupied, taken = set(members), {*agents, *(result.agent for result, _ in own)}
    for result in (result for result in results if not result.record):
        row = shared_rows.setdefault(result.dataset, parse_dataset_label(result.dataset))
        if result.standing is None:
            members[row, "", result.agent + " (imported)" * (result.agent in taken)].append(result)
            continue
        # A cell with no run has only its plan's names. The plan's other cells show how those read here.
        row = _only(planned_rows[result.dataset], row)
        grouping, agent = _only(planned_columns[result.agent, result.standing.steps], ("", result.agent))
        members[row, grouping, agent + " (planned)" * ((row, grouping, agent) in occupied)].append(result)
    recorded = dict(zip(map(id, records), run_settings(records), strict=True))
    cells = []
    for (row, grouping, agent), each in members.items():
        family = agent.partition(" (")[0]
        family += " (imported)" * (each[0].standing is None and family in taken)
        found = next((recorded[id(result.record)] for result in each if result.record), {})
        cells.append(Cell(row, grouping, agent, each, protocol, family, found))
    return in_reading_order(cells)


def in_reading_order(cells: Sequence[Cell]) -> list[Cell]:
    return sorted(cells, key=_reading_order)


def _only(found: set[Item], otherwise: Item) -> Item:
    return next(iter(found)) if len(found) == 1 else otherwise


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

    def family(cell: Cell) -> str:
        """A column that is renamed whole becomes an agent of its own."""
        agent = labels[cell.agent]
        return names.get(cell.agent, names.get(agent, agent) + cell.family.removeprefix(agent))

    return [replace(cell, agent=new[cell.agent], family=family(cell)) for cell in cells]


def note_similar_names(cells: Sequence[Cell]) -> None:
    """Case can tell two methods apart, so only the user may merge such names."""
    agents = {cell.agent.removesuffix(" (imported)") for cell in cells}
    for kind, names in (("agents", agents), ("datasets", {cell.dataset for cell in cells})):
        for alike in grouped(sorted(names), _roughly).values():
            if len(alike) > 1:
                log.warning(
                    "The %s %s differ only in letter case or typing, and are kept apart. If they are one, "
                    "spell them alike in the CSV.",
                    kind,
                    " and ".join(map(repr, alike)),
                )


def _roughly(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;:")


def _reading_order(cell: Cell) -> tuple[Any, ...]:
    """A full dataset, then its subsets by method and growing size."""
    return cell.row.name, cell.row.method or "", cell.row.ratio, cell.dataset, cell.agent
