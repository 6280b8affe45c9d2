"""A table as text, Markdown, CSV, JSON or LaTeX. Names stay text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from offbench.reporting.tables.table import NOTHING, Table, TableEntry, with_setting_columns

FORMAT_VERSION = 1
LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # After a line's end, these would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "`": r"\textasciigrave{}"}
)


def as_text(table: Table) -> str:
    def shown(entry: TableEntry) -> str:
        return _one_line(entry.text + "*" * entry.bold + entry.aside)

    parts = [[list(map(shown, row)) for row in rows] for rows in _parts(table)]
    widths = [
        max(map(cell_len, column)) for column in zip(*(row for part in parts for row in part), strict=True)
    ]
    rule = "\n" + "  ".join("-" * width for width in widths) + "\n"
    body = rule.join(
        "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in part) for part in parts
    )
    return "\n".join([body, "", *(_one_line(re.sub("^Bold:", "*:", line)) for line in table.caption), ""])


def as_markdown(table: Table) -> str:
    def shown(entry: TableEntry) -> str:
        text = _markdown(entry.text) if entry.value is None else entry.text
        return (f"**{text}**" if entry.bold else text) + _markdown(entry.aside)

    header, *body = (list(map(shown, row)) for part in _parts(table) for row in part)
    rows = [header, ["---"] * table.labels + ["---:"] * (len(header) - table.labels), *body]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *map(_markdown, table.caption), ""])


def as_latex(table: Table) -> str:
    """Where every cell has the same number of seeds, the caption says it once."""
    counts = {each for row in table.rows for entry in row for each in entry.remarks if each.startswith("n=")}
    common = counts if len(counts) == 1 else set()

    def shown(entry: TableEntry) -> str:
        text = "--" if entry == NOTHING else _latex(entry.text)
        text = text if entry.value is None else text.replace("-", "$-$")
        aside = entry._replace(remarks=tuple(each for each in entry.remarks if each not in common)).aside
        return (rf"\textbf{{{text}}}" if entry.bold else text) + (
            rf"{{\footnotesize{_latex(aside)}}}" if aside else ""
        )

    caption = " ".join(table.caption)
    for count in common:
        caption = caption.replace("of n seeds", f"of {count[2:]} seed{'s' * (count != 'n=1')}")
    parts = ("".join(f"    {' & '.join(map(shown, row))} \\\\\n" for row in part) for part in _parts(table))
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return (
        f"% Needs \\usepackage{{booktabs}}.\n\\begin{{table}}\n  \\centering\n"
        f"  \\caption{{{_latex(caption)}}}\n"
        f"  \\begin{{tabular}}{{{columns}}}\n    \\toprule\n"
        + "    \\midrule\n".join(parts)
        + "    \\bottomrule\n  \\end{tabular}\n\\end{table}\n"
    )


def as_csv(table: Table) -> str:
    text, lines = io.StringIO(), with_setting_columns(table.lines)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(lines[0])
    writer.writerows([_no_formula(value) for value in line.values()] for line in lines)
    return text.getvalue()


def as_json(parts: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    return json.dumps({"format": FORMAT_VERSION, **parts}, indent=2) + "\n"


FORMATS: dict[str, Callable[[Table], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
}


def _parts(table: Table) -> list[Sequence[Sequence[TableEntry]]]:
    return [part for part in ([list(map(TableEntry, table.header))], table.rows, table.footer) if part]


def _one_line(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _markdown(text: str) -> str:
    # An underscore inside a word marks nothing up, and td3_bc reads better without a backslash.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(LATEX))


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
