"""Each run's own figure, cost and provenance."""

from collections.abc import Sequence
from typing import Any

from offbench.reporting.results.cells import Cell
from offbench.reporting.results.comparisons import Line
from offbench.reporting.results.reading import Result
from offbench.reporting.tables.table import NOTHING, Table, TableEntry
from offbench.runs.evaluations import Evaluation

OUTCOME = ("dataset", "agent", "seed", "status", "score", "return", "seconds", "stack", "peak_memory_mb")
PROVENANCE = ("device", "engine", "versions", "data", "started", "resumed_from", "notes", "source")


def runs_table(cells: Sequence[Cell], with_provenance: bool = False) -> Table:
    lines = [
        _line(cell, result)
        for cell in cells
        for result in sorted(cell.results, key=lambda each: f"{each.seed:>20}")
    ]
    shown = (*OUTCOME, *PROVENANCE) if with_provenance else OUTCOME
    caption = [
        f"Each run's figure is {cells[0].protocol}.",
        "seconds and peak memory: of its whole stack of that many seeds, over all attempts.",
    ]
    rows = [[_entry(line[name]) for name in shown] for line in lines]
    for row, line in zip(rows, lines, strict=True):
        if line["run_status"] == "stopped early":
            row[shown.index("status")] = TableEntry("stopped early")
    return Table("Runs", [name.replace("_", " ") for name in shown], rows, caption, lines, labels=4)


def _line(cell: Cell, result: Result) -> Line:
    figure = cell.protocol.figure(result.evaluations, result.source) if result.is_finished else None
    raw, _, score = figure or Evaluation(None, None, None)
    line: Line = dict.fromkeys((*OUTCOME, *PROVENANCE))
    line |= {"dataset": cell.dataset, "agent": cell.agent, "seed": result.seed, "status": _status(result)}
    line |= {"score": score, "return": raw, "source": result.source or None, "run_status": result.outcome}
    line |= {"command": None, "git": None, "settings": cell.settings}
    error = result.standing.error if result.standing else None
    if result.run is None:
        return line | {"notes": error}
    record = result.run.record
    versions = record.versions | (record.simulator or {})
    return line | {
        "seconds": record.seconds,
        "stack": len(record.stack),
        "peak_memory_mb": record.peak_memory_mb,
        "device": record.device,
        "engine": ", ".join(f"{key} {value}" for key, value in record.engine.items() if key != "compiled"),
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "data": record.experiment.dataset.fingerprint[:16],
        "started": record.started,
        "resumed_from": ", ".join(map(str, record.resumed_from)),
        "notes": " ".join(filter(None, (error, *record.notes))),
        "command": record.command,
        "git": record.git and record.git.commit + " (modified)" * record.git.modified,
    }


def _status(result: Result) -> str:
    """In the words of `run.json`, where those can say it."""
    if result.outcome == "unfinished":
        return "running" if result.run and result.run.status == "running" else "interrupted"
    return "done" if result.is_finished else result.outcome


def _entry(value: Any) -> TableEntry:
    if isinstance(value, int | float):
        return TableEntry(f"{value:z.1f}" if isinstance(value, float) else str(value), value)
    return TableEntry(value) if value else NOTHING
