from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import (
    agent_option,
    device_option,
    env_option,
    json_option,
    network_option,
    plot_option,
    reading_options,
    set_option,
)
from offbench.cli.printing import print_json


@click.command(cls=GroupedCommand)
@click.argument("dataset")
@click.argument("policies", metavar="POLICY...", nargs=-1, required=True)
@click.option(
    "--method",
    type=click.Choice(["model", "fqe"]),
    help="Model rollouts or fitted Q evaluation. [default: model, or fqe for discrete actions]",
)
@click.option("--discount", type=float, default=0.99, show_default=True, metavar="G")
@click.option("--horizon", type=int, metavar="N", help="The steps that count. [default: the time limit]")
@click.option("--record", is_flag=True, help="Save each estimate with its run, for `offbench report`.")
@set_option
@click.option("--seed", type=int, default=0, show_default=True, metavar="S")
@env_option
@reading_options
@agent_option
@network_option
@device_option
@plot_option
@json_option
def estimate(
    dataset: str,
    policies: tuple[str, ...],
    settings: dict[str, str],
    reading: dict[str, Any],
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Rank policies by their estimated return, with no simulator.

    A POLICY is a run, a folder of runs or of policies' files, one such file, or package.module:function.
    """
    found = offbench.estimate(dataset, policies, config=settings, **reading, **options)
    if as_json:
        print_json(found.to_dict())
    else:
        click.echo(found)
    if plot:
        from offbench.reporting.plots.figures import save_figure

        save_figure(offbench.plot_estimates(found), plot)
