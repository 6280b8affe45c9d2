"""Each agent's difference from one of them, seed by seed."""

from collections.abc import Sequence
from operator import itemgetter
from statistics import fmean

from offbench.errors import InputError, unknown_name
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, count_seeds
from offbench.reporting.results.comparisons import Line
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.results.labels import natural_order
from offbench.reporting.statistics.intervals import SPREADS, Spread, average, p_value
from offbench.reporting.tables.scores import measured_entry
from offbench.reporting.tables.table import NOTHING, Table, TableEntry

Differences = list[list[float]]
"""By dataset, then by seed."""


def paired_table(cells: Sequence[Cell], versus: str | None, spread: Spread) -> Table:
    agents = sorted({cell.agent for cell in cells})
    if versus is None and len(agents) != 2:
        raise InputError(
            f"Name the agent to compare the others with: --versus, and one of {', '.join(agents)}."
        )
    if (versus := versus or agents[0]) not in agents:
        raise unknown_name("agent to compare with", versus, agents)
    references = {cell.dataset: cell for cell in cells if cell.agent == versus}
    pairs = {
        cell: _differences(cell, references[cell.dataset])
        for cell in cells
        if cell.agent != versus and cell.dataset in references
    }
    if not any(differences for _, differences in pairs.values()):
        raise InputError(
            f"No other agent has an evaluated seed in common with {versus} on one dataset. Train them with "
            "the same --seeds, or choose another --table."
        )

    def compared(dataset: str, own: Sequence[Cell]) -> tuple[Line, TableEntry]:
        measure, samples = pairs[own[0]][0], [pairs[cell][1] for cell in own]
        counts = count_seeds([*own, *(references[cell.dataset] for cell in own)])
        line = {"dataset": dataset, "agent": own[0].agent, "versus": versus, "measure": measure}
        return line | _described(samples) | counts._asdict(), _entry(measure, samples, counts, spread)

    body = [compared(cell.dataset, [cell]) for cell in pairs]
    scored = [cell for cell, (measure, differences) in pairs.items() if measure == "score" and differences]
    averaged = grouped(scored, lambda cell: (cell.group, cell.agent))
    footer = [compared(f"average{group}", own) for (group, _), own in averaged.items() if len(own) > 1]
    others = sorted({cell.agent for cell in pairs}, key=natural_order)

    def rows(part: Sequence[tuple[Line, TableEntry]]) -> list[list[TableEntry]]:
        by_row = grouped(part, lambda each: each[0]["dataset"])
        entries = {name: {line["agent"]: entry for line, entry in own} for name, own in by_row.items()}
        return [
            [TableEntry(name), *(own.get(each, NOTHING) for each in others)] for name, own in entries.items()
        ]

    caption = [
        f"Each agent's normalized score minus that of {versus} with the same seed, by {cells[0].protocol}: "
        f"mean of n seeds ± {SPREADS[spread]}.",
        "Bold: a paired t-test at 5% tells it from zero, with no correction for the number of tests.",
    ]
    if any(measure == "return" and differences for measure, differences in pairs.values()):
        caption.append("return: in raw return, since the environment has no reference returns.")
    lines = list(map(itemgetter(0), [*body, *footer]))
    return Table("Paired differences", ["dataset", *others], rows(body), caption, lines, rows(footer))


def _differences(cell: Cell, reference: Cell) -> tuple[str, list[float]]:
    measure = "score" if cell.scores or reference.scores else "return"
    ours, theirs = cell.by_seed(measure), reference.by_seed(measure)
    return measure, [ours[seed] - theirs[seed] for seed in ours if seed in theirs]


def _described(samples: Differences) -> Line:
    mean, low, high = average(samples)
    line = {"datasets": len(samples), "pairs": sum(map(len, samples)), "difference_mean": mean}
    return line | {"difference_ci_low": low, "difference_ci_high": high, "p_value": p_value(samples)}


def _entry(measure: str, samples: Differences, counts: SeedCounts, spread: Spread) -> TableEntry:
    ahead = sum(fmean(each) > 0 for each in samples if each)
    size = f"n={len(samples[0])}" if len(samples) == 1 else f"ahead on {ahead} of {len(samples)}"
    entry, chance = measured_entry(measure, average(samples, spread)), p_value(samples)
    return entry._replace(remarks=(size, *counts.remarks), bold=chance is not None and chance < 0.05)
