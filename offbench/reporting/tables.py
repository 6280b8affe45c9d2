"""A report's lines as text, Markdown, CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

Line = Mapping[str, Any]

FORMAT_VERSION = 1


def as_text(lines: Sequence[Line]) -> str:
    grid = [[_one_line(text) for text in row] for row in _grid(lines)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    rows = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in grid)
    return "\n".join([*rows, "", *_caption(lines), ""])


def as_markdown(lines: Sequence[Line]) -> str:
    header, *body = ([_escape_markdown(text) for text in row] for row in _grid(lines))
    rows = [header, ["---", *["---:"] * (len(header) - 1)], *body]
    return "\n".join(
        [*(f"| {' | '.join(row)} |" for row in rows), "", *map(_escape_markdown, _caption(lines)), ""]
    )


def as_csv(lines: Sequence[Line]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(lines[0])
    writer.writerows([_no_formula(value) for value in line.values()] for line in lines)
    return text.getvalue()


def as_json(lines: Sequence[Line]) -> str:
    return json.dumps({"format": FORMAT_VERSION, "cells": lines}, indent=2) + "\n"


FORMATS: dict[str, Callable[[Sequence[Line]], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
}


def _grid(lines: Sequence[Line]) -> list[list[str]]:
    agents = sorted({line["agent"] for line in lines})
    entries = {(line["dataset"], line["agent"]): _entry(line) for line in lines}
    datasets = dict.fromkeys(line["dataset"] for line in lines)
    body = [[dataset, *(entries.get((dataset, agent), "-") for agent in agents)] for dataset in datasets]
    return [["dataset", *agents], *body]


def _entry(line: Line) -> str:
    counts = [
        f"n={line['seeds']}",
        *(f"{line[kind]} {kind}" for kind in ("failed", "unfinished") if line[kind]),
    ]
    if line["score_mean"] is not None:
        value = _with_interval(line["score_mean"], line["score_ci_high"], 1)
        counts += ["% success"] * (line["scored_by"] == "success") + ["approximate"] * bool(line["caveat"])
    elif line["return_mean"] is not None:
        decimals = 1 if abs(line["return_mean"]) >= 10 else 3
        value = f"return {_with_interval(line['return_mean'], line['return_ci_high'], decimals)}"
    else:
        value = "unavailable"
    kind = "return" if line["score_mean"] is None else "score"
    if (offline := line[f"offline_{kind}_mean"]) is not None:
        counts += [f"offline {offline:z.1f}", f"worst drop {line[f'worst_{kind}_drop_mean']:.1f}"]
    return f"{value} ({', '.join(counts)})"


def _with_interval(mean: float, high: float | None, decimals: int) -> str:
    return f"{mean:z.{decimals}f}" + ("" if high is None else f" ± {high - mean:.{decimals}f}")


def _caption(lines: Sequence[Line]) -> list[str]:
    lengths = {(line["steps"], line["online_steps"]) for line in lines}
    parts = [
        f"{min(counts):,} {unit}"
        if min(counts) == max(counts)
        else f"{min(counts):,} to {max(counts):,} {unit} (not equal)"
        for counts, unit in zip(zip(*lengths, strict=True), ("updates", "environment steps"), strict=True)
        if any(counts)
    ]
    length = " and ".join(parts)
    caption = [f"Normalized score of the last evaluation, after {length}: mean of n seeds ± 95% t interval."]
    if any(line["score_mean"] is None and line["return_mean"] is not None for line in lines):
        caption.append("return: the raw return, since the environment has no reference returns.")
    if any(line["return_mean"] is None for line in lines):
        caption.append("unavailable: no seed finished, or the runs were not evaluated in an environment.")
    if any(line["offline_return_mean"] is not None for line in lines):
        caption.append(
            "offline: before fine-tuning. worst drop: from that to a seed's lowest later evaluation."
        )
    caveats = sorted({line["caveat"] for line in lines if line["caveat"]})
    return caption + [f"approximate: {_one_line(caveat)}" for caveat in caveats]


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _escape_markdown(text: str) -> str:
    # An underscore inside a word marks nothing up, and td3_bc reads better without a backslash.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
