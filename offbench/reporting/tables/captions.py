"""What a caption says of how its figures came about: missing seeds, trained starts and selection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell, count_seeds
from offbench.reporting.results.counts import notes_on
from offbench.reporting.results.selection import SelectionRule, varied_settings
from offbench.runs.record import PROTOCOL

MAX_NAMED = 8
"""A caption names this many agents or datasets, and counts the rest."""


def missing_seed_notes(cells: Sequence[Cell]) -> list[str]:
    total, notes = count_seeds(cells), []
    columns = sorted(grouped(cells, lambda cell: cell.agent).items())
    if each_agent := notes_on({agent: count_seeds(own) for agent, own in columns}):
        overall = f" In all, {total}." * (len(each_agent) > MAX_NAMED)
        notes.append(f"Incomplete runs. {_some(each_agent)}.{overall}")
    rows = grouped((cell for cell in cells if cell.results), lambda cell: cell.dataset)
    if empty := [name for name, own in rows.items() if not any(cell.finished for cell in own)]:
        notes.append(f"No seed finished on {_some(empty)}.")
    if total.missing:
        notes.append("Only finished seeds are in the figures, which may flatter an agent that lost some.")
    if total.stopped_early:
        notes.append("A seed that stopped early is in the figures, as it was when it stopped.")
    return notes


def start_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """A column of picked settings has no label to say this."""
    if started := sorted({cell.agent for cell in cells if "from" in cell.settings}):
        yield f"These started from trained runs, whose steps are not counted: {_some(started)}."
    if shared := sorted({cell.agent for cell in cells if "from_seed" in cell.settings}):
        yield f"These started every seed from one run, so their spread leaves out its luck: {_some(shared)}."


def unlike_runs_notes(candidates: Sequence[Cell]) -> Iterator[str]:
    """Runs of an edited class, or of a short trial, are easily left in a folder and taken for settings."""
    for family, own in sorted(grouped(candidates, lambda cell: cell.family).items()):
        rows = grouped(own, lambda cell: cell.dataset).values()
        keys = {key for row in rows for key in varied_settings(row) if key in (*PROTOCOL, "from")}
        if len({experiment.agent_code for cell in own for experiment in cell.experiments}) > 1:
            keys.add("code")
        if keys:
            yield f"The runs of {family} differ in more than settings: {', '.join(sorted(keys))}."


def selection_notes(cells: Sequence[Cell], candidates: Sequence[Cell], rule: SelectionRule) -> Iterator[str]:
    choices = {cell: cell.choice for cell in cells if cell.choice}
    measures = sorted({choice.measure for choice in choices.values() if choice.measure})
    by = f" by {' or '.join(measures)}" if measures else ""
    scope = "once for all datasets" if rule.once else "for each dataset"
    yield f"Settings were picked {scope}{by} on {named_seeds(rule.seeds)}. The other seeds are reported."
    if rule.once and set(measures) - {"score"}:
        yield "Since the datasets' figures share no scale, the best mean rank won."

    tried = []
    for agent, own in sorted(grouped(choices, lambda cell: cell.agent).items()):
        counts = [choices[cell].tried for cell in own]
        tried.append(f"{min(counts)}{f' to {max(counts)}' * (max(counts) > min(counts))} of {agent}")
    yield f"Settings tried: {', '.join(tried)}."

    used = [replace(cell, results=cell.on_seeds(rule.seeds)) for cell in candidates]
    families = sorted(grouped(used, lambda cell: cell.family).items())
    if incomplete := notes_on({family: count_seeds(own) for family, own in families}):
        yield f"Incomplete runs among those picked on. {_some(incomplete)}."
    if passed := [
        f"{choice.passed_over} of {_place(cell)}" for cell, choice in choices.items() if choice.passed_over
    ]:
        unsupported = " or its estimate is unsupported" * (
            rule.by == "estimate" or "estimate" in measures or not measures
        )
        yield f"Settings that could not win, since a seed is missing{unsupported}: {_some(passed)}."
    if unpicked := [_place(cell) for cell, choice in choices.items() if choice.winner is None]:
        yield f"No setting could be picked for {_some(unpicked)}."
    if bare := [_place(cell) for cell, choice in choices.items() if choice.winner and not cell.results]:
        yield f"The winning settings have no other seed to report for {_some(bare)}."


def named_seeds(seeds: Sequence[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def _place(cell: Cell) -> str:
    return f"{cell.agent} on {cell.dataset}"


def _some(names: Sequence[str]) -> str:
    rest = len(names) - MAX_NAMED
    return "; ".join(names[:MAX_NAMED]) + f"; and {rest:,} more" * (rest > 0)
