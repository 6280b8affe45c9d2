"""The tables of cells: datasets by agents, and subsets by budget."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from offbench.errors import InputError
from offbench.grouping import grouped
from offbench.reporting.results.comparisons import Comparison, Line, leaders
from offbench.reporting.results.counts import SeedCounts
from offbench.reporting.results.labels import natural_order
from offbench.reporting.statistics.intervals import SPREADS, Estimate, Spread, average, with_spread
from offbench.reporting.tables.table import NOTHING, Table, TableEntry, plus_minus


class ReferenceColumn(NamedTuple):
    """Figures for reference, by dataset. They are never bold, and do not limit an average's datasets."""

    name: str
    entries: dict[str, TableEntry]
    note: str


def data_column(lines: Sequence[Line]) -> ReferenceColumn:
    entries = {}
    for line in lines:
        if _shows_estimate(line):
            entry = measured_entry("discounted", Estimate(line["data_discounted_return"]))
            entries[line["dataset"]] = entry._replace(value=None)  # It has no place in an average.
        elif line["data_score_mean"] is not None:
            entries[line["dataset"]] = plus_minus(Estimate(line["data_score_mean"]))
        elif line["data_return_mean"] is not None and line["score_mean"] is None:
            entries[line["dataset"]] = measured_entry("return", Estimate(line["data_return_mean"]))
    return ReferenceColumn(
        "the data", entries, "the data: the mean of its own episodes, where it has whole ones."
    )


def scores_table(
    lines: Sequence[Line],
    comparisons: Sequence[Comparison],
    references: Sequence[ReferenceColumn],
    spread: Spread,
) -> Table:
    agents, rows = sorted({line["agent"] for line in lines}, key=natural_order), []
    for dataset, own in grouped(lines, itemgetter("dataset")).items():
        entries = {line["agent"]: cell_entry(line, spread)._replace(bold=line["best"]) for line in own}
        others = (column.entries.get(dataset, NOTHING) for column in references)
        rows.append([TableEntry(dataset), *(entries.get(agent, NOTHING) for agent in agents), *others])
    averaged = [each for each in comparisons if len(each.datasets) > 1]
    footer = [_average_row(each, agents, references, spread) for each in averaged]
    caption = list(_caption(lines, spread))
    if any(line["best"] for line in lines):
        caption.append("Bold: the best of its row, and those that a t-test at 5% cannot tell from it.")
    if averaged and spread == "std":
        caption.append("An average's deviation is that of an average over one seed on each dataset.")
    if any(each.left_out for each in averaged):
        caption.append("average: over the datasets where every agent has a score.")
    elif not averaged and any(len(each.scores) > 1 < len(each.left_out) for each in comparisons):
        caption.append("There is no average, since no two datasets have a score for every agent.")
    caption += dict.fromkeys(column.note for column in references)
    header = ["dataset", *agents, *(column.name for column in references)]
    return Table("Scores", header, rows, caption, lines, footer)


def subsets_table(lines: Sequence[Line], spread: Spread) -> Table:
    cut = [line for line in lines if line["method"] != "full"]
    if not cut:
        raise InputError("None of these runs is on a subset. Train on one, or choose another --table.")
    full = {(line["parent"], line["agent"]): line for line in lines if line["method"] == "full"}
    budgets = list(dict.fromkeys(map(_budget, sorted(cut, key=itemgetter("ratio")))))
    rows = []
    for names, own in sorted(grouped(cut, itemgetter("parent", "agent", "method")).items()):
        entries = {_budget(line): _with_retention(line, spread) for line in own}
        whole = cell_entry(full[names[:2]], spread) if names[:2] in full else NOTHING
        rows.append([*map(TableEntry, names), *(entries.get(budget, NOTHING) for budget in budgets), whole])
    caption = [
        *_caption(lines, spread),
        "keeps: the share of the same agent's score on all the data, which flatters one that does badly "
        "there; then the share of the best score that an agent in this report has there.",
    ]
    return Table("Subsets", ["dataset", "agent", "method", *budgets, "all"], rows, caption, lines, labels=3)


def _budget(line: Line) -> str:
    return f"{100 * line['ratio']:.3g}%"


def _with_retention(line: Line, spread: Spread) -> TableEntry:
    entry = cell_entry(line, spread)
    if line["share_of_best"] is None:
        return entry
    own = "-" if line["retention"] is None else f"{line['retention']:z.0%}"
    return entry._replace(remarks=(*entry.remarks, f"keeps {own} / {line['share_of_best']:z.0%}"))


def _average_row(
    comparison: Comparison, agents: Sequence[str], references: Sequence[ReferenceColumn], spread: Spread
) -> list[TableEntry]:
    best, scores = leaders(comparison.scores), comparison.scores
    row = [TableEntry(f"average of {len(comparison.datasets)}{comparison.group}")]
    for name in agents:
        entry = plus_minus(average(scores[name], spread)) if name in scores else NOTHING
        remarks = comparison.counts.get(name, SeedCounts()).remarks_with_total
        row.append(entry._replace(bold=name in best, remarks=remarks))
    for column in references:
        values = [column.entries.get(dataset, NOTHING).value for dataset in comparison.datasets]
        row.append(NOTHING if None in values else plus_minus(Estimate(fmean(value or 0 for value in values))))
    return row


def cell_entry(line: Line, spread: Spread) -> TableEntry:
    """Its score, or else its raw return, or else its estimate."""
    if _shows_estimate(line):
        entry = estimate_entry(line, spread)
        return entry._replace(remarks=(*entry.remarks, f"by {line['estimator']}"))
    remarks = [f"n={line['seeds']}", *SeedCounts.of_line(line).remarks]
    kind = "return" if line["score_mean"] is None else "score"
    figure = with_spread(line, kind, spread)
    entry = TableEntry("unavailable") if figure.mean is None else measured_entry(kind, figure)
    if kind == "score":
        remarks += ["% success"] * (line["scored_by"] == "success") + ["approximate"] * bool(line["caveat"])
    if (offline := line[f"offline_{kind}_mean"]) is not None:
        remarks += [f"offline {offline:z.1f}", f"worst drop {line[f'worst_{kind}_drop_mean']:.1f}"]
    return entry._replace(remarks=tuple(remarks))


def estimate_entry(line: Line, spread: Spread) -> TableEntry:
    seeds, unsupported = line["estimated_seeds"], line["unsupported_seeds"]
    remarks = [f"n={seeds}", *[f"{unsupported} unsupported"] * bool(unsupported)]
    remarks += [f"{line['seeds'] - seeds} not estimated"] * (line["seeds"] > seeds)
    entry = measured_entry("estimate", with_spread(line, "estimate", spread))
    return entry._replace(remarks=(*remarks, *SeedCounts.of_line(line).remarks))


def measured_entry(measure: str, figure: Estimate) -> TableEntry:
    """Any figure but a normalized score says what it is."""
    if measure == "score" or figure.mean is None:
        return plus_minus(figure)
    entry = plus_minus(figure, 1 if abs(figure.mean) >= 10 else 3)
    return entry._replace(text=f"{measure} {entry.text}")


def estimate_caption(lines: Sequence[Line], spread: Spread) -> Iterator[str]:
    yield (
        "estimate: the final policy's discounted raw return, estimated from data with no simulator: mean of "
        f"n seeds ± {SPREADS[spread]}, which leaves out the estimator's own error. It is not a score."
    )
    if any(line["unsupported_seeds"] for line in lines):
        yield "unsupported: seeds whose policy leaves the data, so that their estimate cannot be trusted."


def _shows_estimate(line: Line) -> bool:
    return line["score_mean"] is line["return_mean"] is None and line["estimate_mean"] is not None


def _caption(lines: Sequence[Line], spread: Spread) -> Iterator[str]:
    lengths = {(line["steps"], line["online_steps"]) for line in lines if line["steps"] is not None}
    parts = [
        f"{min(counts):,} {unit}"
        if min(counts) == max(counts)
        else f"{min(counts):,} to {max(counts):,} {unit} (not equal)"
        for counts, unit in zip(zip(*lengths, strict=True), ("updates", "environment steps"), strict=False)
        if any(counts)
    ]
    after = f", after {' and '.join(parts)}" if parts else ""
    estimated = list(filter(_shows_estimate, lines))
    lines = [line for line in lines if not _shows_estimate(line)]
    if estimated and all(line["score_mean"] is line["return_mean"] is None for line in lines):
        yield f"Estimated returns{after}."
    else:
        yield f"Normalized score of {lines[0]['protocol']}{after}: mean of n seeds ± {SPREADS[spread]}."
    if estimated:
        yield from estimate_caption(estimated, spread)
    if imported := sorted({line["agent"] for line in lines if line["steps"] is None and line["seeds"]}):
        yield f"From a table, with its own protocol and simulator: {', '.join(imported)}."
    if any(line["score_mean"] is None and line["return_mean"] is not None for line in lines):
        yield "return: the raw return, since the environment has no reference returns."
    if any(line["return_mean"] is line["score_mean"] is None for line in lines):
        yield "unavailable: no seed finished, or the runs were not evaluated in an environment."
    if any(line["offline_return_mean"] is not None for line in lines):
        yield "offline: before fine-tuning. worst drop: from that to a seed's lowest later evaluation."
    yield from (
        f"approximate: {caveat}" for caveat in sorted({line["caveat"] for line in lines if line["caveat"]})
    )
