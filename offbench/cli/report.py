import logging
from pathlib import Path

import click

from offbench.errors import InputError
from offbench.files import check_new_file, write_bytes

log = logging.getLogger(__name__)

SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json"}


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["text", "markdown", "csv", "json"]),
    help="[default: by the name of the output, else text]",
)
@click.option("-o", "--out", type=Path, metavar="FILE", help="Write the table to a new file.")
@click.option("--plot", type=Path, metavar="FILE", help="Save learning curves to a new .png, .pdf or .svg.")
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
def report(
    paths: tuple[str, ...], kind: str | None, out: Path | None, plot: Path | None, overwrite: bool
) -> None:
    """Tabulate the runs below each PATH, or below results/runs."""
    from offbench.api.reports import curves_of, read_cells
    from offbench.reporting.tables import FORMATS

    if out and plot and out.resolve() == plot.resolve():
        raise InputError(f"The table and the plot cannot both be {out}. Give each its own name.")
    for path in filter(None, (out, plot)):
        if not (overwrite and path.is_file()):
            check_new_file(path, "add --overwrite")
    cells = read_cells(*paths)
    table = FORMATS[kind or SUFFIXES.get(out.suffix.lower() if out else "", "text")](
        [cell.summary() for cell in cells]
    )
    if plot:
        from offbench.reporting.plots import plot_curves, save_figure

        save_figure(plot_curves(curves_of(cells)), plot)
    if out:
        write_bytes(out, table.encode())
        log.info("Saved the table to %s", out)
    else:
        click.echo(table, nl=False)
