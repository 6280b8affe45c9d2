from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import (
    device_option,
    env_option,
    json_option,
    plot_option,
    reading_options,
    set_option,
)
from offbench.cli.printing import print_json


@click.command(cls=GroupedCommand)
@click.argument("dataset")
@click.option("--run", metavar="RUN", help="Take this run's ensemble, and the episodes that it held out.")
@click.option("--holdout", type=float, metavar="R", help="The share of episodes to test on. [default: 0.1]")
@click.option("--horizon", type=int, default=10, show_default=True, metavar="N", help="Steps to look ahead.")
@set_option
@click.option("--seed", type=int, metavar="S", help="[default: 0]")
@env_option
@reading_options
@device_option
@plot_option
@json_option
def diagnose(
    dataset: str,
    settings: dict[str, str],
    reading: dict[str, Any],
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure a dynamics model on held-out episodes."""
    found = offbench.diagnose_dynamics(dataset, config=settings, **reading, **options)
    if plot:
        from offbench.reporting.plots.figures import save_figure

        save_figure(offbench.plot_diagnosis(found), plot)
    if as_json:
        known = {name: table.astype(object).where(table.notna(), None) for name, table in vars(found).items()}
        print_json({name: table.to_dict("records") for name, table in known.items()})
    else:
        click.echo(found)
