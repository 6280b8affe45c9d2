from datetime import timedelta
from pathlib import Path

import click

from offbench.cli.help import GroupedCommand
from offbench.cli.options import json_option
from offbench.cli.printing import print_json, print_runs


@click.command(cls=GroupedCommand)
@click.argument("path", type=Path, default="results/runs")
@click.option("--all", "everything", is_flag=True, help="Also list the runs that are done or waiting.")
@json_option
def status(path: Path, everything: bool, as_json: bool) -> None:
    """Show how far the runs below PATH, or below results/runs, have come."""
    from offbench.sweeps.progress import as_lines, count_states, seconds_left, standings_below

    standings = standings_below(path)
    runs, left = as_lines(standings), seconds_left(standings)
    if as_json:
        print_json({**count_states(standings), "seconds_left": left, "runs": runs})
        return
    print_runs(runs, hidden=() if everything else ("done", "waiting"))
    if left != 0:
        click.echo(
            f"Time left: {'not known yet' if left is None else f'about {timedelta(seconds=round(left))}'}."
        )
