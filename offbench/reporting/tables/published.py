"""Published scores, for the same dataset and version alone."""

import logging
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell
from offbench.reporting.results.comparisons import Line
from offbench.reporting.tables.scores import ReferenceColumn
from offbench.reporting.tables.table import Table, TableEntry

log = logging.getLogger(__name__)

EVERY_AGENT = "all"


def published_lines(cells: Sequence[Cell], agents: Collection[str] | None) -> list[Line]:
    """With no `agents`, those of the table; or every one, if nothing is published of those."""
    known = {agent for table in _tables() for agent in table["scores"]}
    for name in (name for name in agents or () if name not in (*known, EVERY_AGENT)):
        raise unknown_name("published agent", name, known)
    rows = {(cell.dataset, cell.row.name, _fine_tunes(cell)) for cell in cells if _is_the_benchmark(cell)}
    lines = [
        {"dataset": label, "agent": agent, "score_mean": scores[name][0], "score_std": scores[name][1]}
        | {key: table[key] for key in ("seeds", "protocol", "source")}
        for table in _tables()
        for agent, scores in table["scores"].items()
        for label, name, fine_tunes in sorted(rows)
        if name in scores and fine_tunes == table["fine_tuned"]
    ]
    wanted = agents or {cell.results[0].agent for cell in cells}
    chosen = [line for line in lines if line["agent"] in wanted or EVERY_AGENT in wanted]
    if not (found := chosen if agents else chosen or lines):
        log.warning("No published score is known for these agents on these datasets, in these versions.")
    return found


def published_columns(lines: Sequence[Line]) -> list[ReferenceColumn]:
    columns = []
    sources = grouped(lines, lambda line: f"{line['source']}; {line['protocol']}; {line['seeds']} seeds")
    for number, (source, cited) in enumerate(sources.items(), 1):
        note = f"[{number}] Published, with the deviation over seeds: {source}."
        for agent, own in grouped(cited, lambda line: line["agent"]).items():
            entries = {
                line["dataset"]: TableEntry(
                    f"{line['score_mean']:z.1f}", line["score_mean"], (f"sd {line['score_std']:.1f}",)
                )
                for line in own
            }
            columns.append(ReferenceColumn(f"{agent} [{number}]", entries, note))
    return columns


def published_table(lines: Sequence[Line]) -> Table:
    if not lines:
        raise InputError("There are no published scores to list. Choose another --table.")
    header = ("dataset", "agent", "source", "protocol", "seeds", "score_mean", "score_std")
    rows = [
        [TableEntry(str(line[key]), None if key in header[:4] else line[key]) for key in header]
        for line in lines
    ]
    caption = ["Normalized scores as their authors published them, with the deviation over seeds."]
    return Table("Published", [key.replace("_", " ") for key in header], rows, caption, lines, labels=4)


def _is_the_benchmark(cell: Cell) -> bool:
    """Not a subset of it, and not scored in another environment."""
    is_own_task = not cell.experiments or (cell.task is not None and cell.task.d4rl_name == cell.row.name)
    return cell.row.method is None and is_own_task


def _fine_tunes(cell: Cell) -> bool:
    return bool(cell.results[0].online_steps)


@cache
def _tables() -> list[dict[str, Any]]:
    return list(tomllib.loads((files("offbench.reporting") / "published.toml").read_text("utf-8"))["table"])
