"""A CSV log, as people and spreadsheets save one."""

import csv
import io
import re
import warnings
from pathlib import Path

import charset_normalizer
import pandas as pd

from offbench.data.dataset import Dataset
from offbench.data.limits import check_size
from offbench.data.logs.columns import match_columns, names_the_fields
from offbench.data.logs.log import Log, read_log
from offbench.data.logs.text import parse_numbers
from offbench.data.options import ReadOptions
from offbench.errors import InputError

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50


def read_csv(path: Path, name: str, options: ReadOptions) -> Dataset:
    check_size(path.stat().st_size, path)
    decoded = charset_normalizer.from_path(path).best()
    if decoded is None:
        raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
    text = io.StringIO(str(decoded), newline=None)
    header_line, delimiter, names = _read_header(text, path, options)
    fields = match_columns(names, options.columns, str(path))
    numeric = [
        column for field, columns in fields.items() if field not in ("episode", "time") for column in columns
    ]

    start = text.tell()
    table = _read_rows(text, delimiter, names, header_line, path)
    if any(table[column].dtype.kind not in "biuf" for column in numeric) or _has_comma_times(table, fields):
        text.seek(start)
        table = _read_rows(text, delimiter, names, header_line, path, as_text=True)
        table = parse_numbers(table, fields, delimiter, str(path))
    arrays = {column: table[column].to_numpy() for columns in fields.values() for column in columns}
    return read_log(Log(arrays, fields, str(path), table.index.to_numpy()), name, options)


def _has_comma_times(table: pd.DataFrame, fields: dict[str, list[str]]) -> bool:
    return any(table[column].dtype.kind not in "iuf" for column in fields.get("time", []))


def _read_header(text: io.StringIO, path: Path, options: ReadOptions) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. A title may stand above it."""
    candidates = []
    for number in range(1, MAX_TITLE_LINES + 1):
        line = text.readline().strip("\n").removeprefix("#")
        if not re.search(f"[{DELIMITERS}]", line) or line.startswith("sep="):
            continue
        try:
            delimiter = csv.Sniffer().sniff(line, DELIMITERS).delimiter
        except csv.Error:
            continue
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        candidates.append([cell.strip() or f"Unnamed: {place}" for place, cell in enumerate(cells)])
        if names_the_fields(candidates[-1], options.columns):
            return number, delimiter, candidates[-1]
    if not candidates:
        raise InputError(
            f"{path} has no header. Name the columns on its first line, such as obs_0,action,reward."
        )
    match_columns(max(candidates, key=len), options.columns, str(path))
    raise AssertionError("match_columns accepted a header that does not name the fields")


def _read_rows(
    text: io.StringIO, delimiter: str, names: list[str], header_line: int, path: Path, as_text: bool = False
) -> pd.DataFrame:
    """The rows that are not blank, indexed by their line in the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            table = pd.read_csv(
                text,
                sep=delimiter,
                names=names,
                index_col=False,
                dtype=str if as_text else None,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        found = re.search(r"(?:line|row) (\d+)", str(error))
        line = header_line + (int(found[1]) if found else 1)
        raise InputError(
            f"{path}: line {line} does not split into the header's {len(names)} cells. Close its quotes; and "
            "with decimal commas, save the file with semicolons."
        ) from None
    table.index += header_line + 1
    return table.dropna(how="all")
