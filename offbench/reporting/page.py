"""A whole report as one HTML file that needs no network."""

import base64
import io
from collections.abc import Iterator
from importlib.metadata import version
from typing import NamedTuple

import jinja2

from offbench.errors import InputError
from offbench.reporting.drawing import ILLUSTRATED, draw
from offbench.reporting.plots.figures import figure_of, write_picture
from offbench.reporting.report import Report
from offbench.reporting.results.cells import Cell
from offbench.reporting.tables.runs import runs_table
from offbench.reporting.tables.table import Table
from offbench.reporting.views import View
from offbench.settings import as_text

VIEWS: tuple[View, ...] = (
    "scores",
    "winners",
    "paired",
    "subsets",
    "estimates",
    "agreement",
    "aggregates",
    "profiles",
    "improvement",
    "tuning",
)
MAX_COMPARED = 30
"""Agents, counted once for each kind of subset, beyond which the tables across datasets are left out."""
PIXELS_PER_INCH = 130


class Section(NamedTuple):
    table: Table
    picture: str = ""
    width: int = 0
    note: str = ""


class Recipe(NamedTuple):
    """What it takes to train a cell again."""

    name: str
    settings: list[tuple[str, bool]]
    """Each with whether the user changed it."""
    commands: list[str]
    runs_without_command: int
    commits: list[str]


def as_html(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("offbench.reporting", "."), autoescape=True, trim_blocks=True
    )
    sections = [
        *_sections(report),
        Section(report.with_notes(runs_table(report.candidates, with_provenance=True), "runs")),
    ]
    recipes = [_recipe(cell) for cell in report.cells if cell.settings]
    page = templates.get_template("page.html")
    return page.render(sections=sections, recipes=recipes, version=version("offbench"))


def _recipe(cell: Cell) -> Recipe:
    records = [result.run.record for result in cell.results if result.run]
    changed = {key for record in records for key in record.experiment.changed_settings}
    return Recipe(
        f"{(cell.choice and cell.choice.winner) or cell.agent} on {cell.dataset}",
        [(f"{key}={as_text(value)}", key in changed) for key, value in sorted(cell.settings.items())],
        list(dict.fromkeys(record.command for record in records if record.command)),
        sum(record.command is None for record in records),
        list(dict.fromkeys(str(record.git) for record in records if record.git)),
    )


def _sections(report: Report) -> Iterator[Section]:
    compared = sum(
        len(comparison.scores) for comparison in report.comparisons if len(comparison.datasets) > 1
    )
    for view in VIEWS:
        if view in ("aggregates", "profiles", "improvement") and not 0 < compared <= MAX_COMPARED:
            continue
        if view == "paired" and report.versus is None:
            continue
        try:
            table = report.table(view)
        except InputError:
            if view in ("scores", "paired"):
                raise
            continue  # These runs have no such view.
        is_drawn = view in ILLUSTRATED and not (view == "estimates" and report.has_only_estimates)
        yield _illustrated(report, view, table) if is_drawn else Section(table)


def _illustrated(report: Report, view: View, table: Table) -> Section:
    try:
        axes = draw(report, view, table)
    except InputError as error:
        return Section(table, note=str(error))
    picture, width = io.BytesIO(), round(PIXELS_PER_INCH * figure_of(axes).get_figwidth())
    write_picture(axes, picture, "png", dpi=2 * PIXELS_PER_INCH)
    return Section(table, base64.b64encode(picture.getvalue()).decode(), width)
