import logging
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from offbench.cli.help import GroupedCommand
from offbench.cli.options import parse_pairs
from offbench.errors import InputError
from offbench.files import check_new_file, write_bytes
from offbench.reporting.views import View

if TYPE_CHECKING:
    from offbench.reporting.report import Report
    from offbench.reporting.tables.table import Table

log = logging.getLogger(__name__)

SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html"}


def _parse_filters(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, list[str]]:
    filters = defaultdict(list)
    for pair in pairs:
        for key, value in parse_pairs(context, option, (pair,)).items():
            filters[key].append(value)
    return dict(filters)


@click.command(cls=GroupedCommand)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--table",
    "view",
    type=click.Choice(get_args(View)),
    default="scores",
    metavar="T",
    help=f"{', '.join(get_args(View))}. [default: scores]",
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["text", *SUFFIXES.values()]),
    help="[default: by the name of the output, else text]",
)
@click.option("-o", "--out", type=Path, metavar="FILE", help="Write the table to a new file.")
@click.option("--plot", type=Path, metavar="FILE", help="Save the table's plot to a new .png, .pdf or .svg.")
@click.option("--against", metavar="SETTING", help="Let --plot draw the score against this setting.")
@click.option("--metric", metavar="NAME", help="Let --plot draw this column of metrics.csv, or estimate.")
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
@click.option(
    "--where",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_filters,
    help="Keep runs by dataset, method, ratio, agent, seed or a setting. May be repeated.",
)
@click.option("--by", metavar="SETTING", multiple=True, help="Give each of its values a row, not a column.")
@click.option("--rename", nargs=2, multiple=True, metavar="OLD NEW", help="Show an agent under another name.")
@click.option(
    "--select-on",
    metavar="SEEDS",
    help="Pick each agent's settings on these, such as 0,1. Report the others.",
)
@click.option(
    "--select-by", type=click.Choice(["score", "estimate"]), help="[default: score, or else estimate]"
)
@click.option("--select-once", is_flag=True, help="Pick one setting for all datasets, not one for each.")
@click.option("--merge-settings", is_flag=True, help="Give settings fixed for each dataset one column.")
@click.option("--estimator", metavar="METHOD", help="Keep only this kind of estimate.")
@click.option(
    "--spread",
    type=click.Choice(["ci", "std", "sem"]),
    default="ci",
    show_default=True,
    help="After ±: the 95% interval, the standard deviation or the standard error.",
)
@click.option("--versus", metavar="AGENT", help="The agent that --table paired compares the others with.")
@click.option(
    "--policies",
    type=int,
    default=8,
    show_default=True,
    metavar="K",
    help="How many --table bandit picks among.",
)
@click.option("--last", type=int, default=1, metavar="N", help="Average each run's last N evaluations.")
@click.option("--best", is_flag=True, help="Take each run's best evaluation, and say so.")
@click.option("--baseline", is_flag=True, help="Add the data's own mean score.")
@click.option("--published", is_flag=True, help="Add published scores of the same agents.")
@click.option("--published-for", metavar="AGENTS", help="Or of these, such as iql,cql, or of all.")
@click.option(
    "--column",
    "columns",
    metavar="FIELD=NAME",
    multiple=True,
    callback=parse_pairs,
    help="A CSV's column for agent, dataset, seed, return, score or step.",
)
def report(
    paths: tuple[str, ...],
    view: View,
    kind: str | None,
    out: Path | None,
    plot: Path | None,
    against: str | None,
    metric: str | None,
    overwrite: bool,
    rename: tuple[tuple[str, str], ...],
    published_for: str | None,
    **options: Any,
) -> None:
    """Tabulate the runs below each PATH, or below results/runs.

    A PATH can also be another tool's CSV, with the columns agent, dataset, seed, and return or score.
    """
    from offbench.reporting.report import Report

    if out and plot and out.resolve() == plot.resolve():
        raise InputError(f"The table and the plot cannot both be {out}. Give each its own name.")
    if against and metric:
        raise InputError("--plot draws one picture. Give --against or --metric.")
    if (against or metric) and not plot:
        raise InputError(f"--{'against' if against else 'metric'} chooses what to draw. Add --plot FILE.")
    for path in filter(None, (out, plot)):
        if path.resolve() in (Path(each).resolve() for each in paths):
            raise InputError(f"{path} is one of the inputs. Choose another name.")
        if not (overwrite and path.is_file()):
            check_new_file(path, "add --overwrite")
    if published_for:
        options["published"] = published_for.replace(",", " ").split()
    kind = kind or SUFFIXES.get(out.suffix.lower() if out else "", "text")
    found = Report(paths, rename=dict(rename), **options)
    if kind != "html":
        found.check_view(view)
    table = found.table(view)
    text = _formatted(found, view, table, kind)
    if plot:
        from offbench.reporting.drawing import draw
        from offbench.reporting.plots.figures import save_figure

        save_figure(draw(found, view, table, against, metric), plot)
    if out:
        write_bytes(out, text.encode())
        log.info("Saved the table to %s", out)
    else:
        click.echo(text, nl=False)


def _formatted(found: "Report", view: str, table: "Table", kind: str) -> str:
    from offbench.reporting.tables.formats import FORMATS, as_json

    if kind == "html":
        from offbench.reporting.page import as_html

        return as_html(found)
    if kind == "json":
        parts = {"cells": found.lines, **({"published": found.published} if found.published else {})}
        return as_json(parts if table.lines is found.lines else {**parts, view: table.lines})
    if kind == "csv" and found.published and view != "published":
        log.warning("A CSV holds one kind of row. --table published gives the published scores.")
    if kind in ("text", "markdown") and view == "scores" and found.rule:
        return f"{FORMATS[kind](table)}\n{FORMATS[kind](found.winners())}"
    return FORMATS[kind](table)
