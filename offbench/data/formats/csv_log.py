"""A CSV log, as people and spreadsheets save one."""

from pathlib import Path

import pandas as pd

from offbench.data.dataset import Dataset
from offbench.data.limits import check_size
from offbench.data.logs.columns import match_columns, names_the_fields
from offbench.data.logs.log import Log, read_log
from offbench.data.logs.sheet import open_sheet
from offbench.data.logs.text import parse_numbers
from offbench.data.options import ReadOptions


def read_csv(path: Path, name: str, options: ReadOptions) -> Dataset:
    check_size(path.stat().st_size, path)
    sheet = open_sheet(path, lambda names: names_the_fields(names, options.columns), "obs_0,action,reward")
    fields = match_columns(sheet.names, options.columns, str(path))
    numeric = [
        column for field, columns in fields.items() if field not in ("episode", "time") for column in columns
    ]

    table = sheet.rows()
    if any(table[column].dtype.kind not in "biuf" for column in numeric) or _has_comma_times(table, fields):
        table = parse_numbers(sheet.rows(as_text=True), fields, sheet.delimiter, str(path))
    arrays = {column: table[column].to_numpy() for columns in fields.values() for column in columns}
    return read_log(Log(arrays, fields, str(path), table.index.to_numpy()), name, options)


def _has_comma_times(table: pd.DataFrame, fields: dict[str, list[str]]) -> bool:
    return any(table[column].dtype.kind not in "iuf" for column in fields.get("time", []))
