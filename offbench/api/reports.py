"""Run folders as tables."""

from typing import Any

import pandas as pd

from offbench.files import PathLike, as_path
from offbench.reporting.cells import Cell, pool
from offbench.reporting.results import read_results
from offbench.runs.folder import DEFAULT_OUT


def report(*paths: PathLike) -> pd.DataFrame:
    """One row for each dataset and agent below `paths`, with the columns of `report --format json`."""
    lines = [cell.summary() for cell in read_cells(*paths)]
    return _numeric(
        pd.DataFrame(lines), [name for name in lines[0] if name.endswith(("_mean", "_low", "_high"))]
    )


def learning_curves(*paths: PathLike) -> pd.DataFrame:
    """One row for each evaluation of each finished run: dataset, agent, seed, step, return and score.

    A step counts updates up to the run's `offline_steps`, and environment steps after them.
    """
    return curves_of(read_cells(*paths))


def read_cells(*paths: PathLike) -> list[Cell]:
    return pool(read_results([as_path(path) for path in paths or (DEFAULT_OUT,)]))


def curves_of(cells: list[Cell]) -> pd.DataFrame:
    lines: list[dict[str, Any]] = [line for cell in cells for line in cell.curve()]
    return _numeric(
        pd.DataFrame(lines, columns=["dataset", "agent", "seed", "step", "return", "score", "offline_steps"]),
        ["score"],
    )


def _numeric(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A column that is all None would otherwise hold objects."""
    return table.astype(dict.fromkeys(columns, float))
