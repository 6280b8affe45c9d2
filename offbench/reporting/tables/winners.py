"""The settings that were picked, or fixed, for each cell."""

import re
from collections.abc import Sequence

from offbench.errors import InputError
from offbench.reporting.results.comparisons import Line
from offbench.reporting.results.selection import SelectionRule
from offbench.reporting.statistics.intervals import Estimate, Spread
from offbench.reporting.tables.captions import named_seeds
from offbench.reporting.tables.scores import cell_entry, measured_entry
from offbench.reporting.tables.table import NOTHING, Table, TableEntry
from offbench.settings import as_text


def winners_table(lines: Sequence[Line], rule: SelectionRule | None, spread: Spread) -> Table:
    if all(line["tried"] is None for line in lines):
        raise InputError("No settings were picked. Add --select-on with the seeds to pick them on.")
    header = ["dataset", "agent", "settings"]
    rows = [[TableEntry(line["dataset"]), TableEntry(line["agent"]), _winner(line)] for line in lines]
    caption = ["The settings of each cell. Only those that vary between an agent's runs are listed."]
    if rule:
        header += ["tried", f"on {named_seeds(rule.seeds)}", "on the others"]
        for row, line in zip(rows, lines, strict=True):
            picked = measured_entry(line["selected_by"], Estimate(line["selection_mean"]))
            row += [TableEntry(str(line["tried"]), line["tried"]), picked, cell_entry(line, spread)]
        caption.append("A winner's figure on the seeds that picked it is biased upward.")
    return Table("Winners", header, rows, caption, list(lines), labels=3)


def _winner(line: Line) -> TableEntry:
    """With the value of a setting that followed the dataset."""
    if line["selected"] is None:
        return TableEntry("none could be picked")
    named = line["selected"].removeprefix(line["agent"]).strip().removeprefix("(").removesuffix(")")
    values = {key: f"{key}={as_text(value)}" for key, value in line["settings"].items()}
    named = re.sub(r"([\w.]+)=default\b", lambda match: values.get(match[1], match[0]), named)
    return TableEntry(named) if named else NOTHING
