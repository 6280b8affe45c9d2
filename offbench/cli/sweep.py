import re
from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import device_option, out_option
from offbench.cli.printing import print_runs


def _parse_shard(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter(f"{text!r} is not a shard. Write one such as 0/4.")
    return int(match[1]), int(match[2])


@click.command(cls=GroupedCommand)
@click.argument("file", type=Path, metavar="FILE.toml")
@click.option("--jobs", type=int, default=1, show_default=True, metavar="N", help="Stacks trained at once.")
@click.option("--scheduler", metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Train one of N parts, in a job array.")
@click.option("--dry-run", is_flag=True, help="Check the file, and list its runs and what is done.")
@device_option
@out_option
def sweep(file: Path, **options: Any) -> None:
    """Train a grid of datasets, subsets, agents, settings and seeds.

    The same command again resumes what is unfinished and skips what is done.
    """
    runs = offbench.sweep(file, **options).to_dict("records")
    print_runs(runs, hidden=() if options["dry_run"] else ("done",))
    if not options["dry_run"] and any(run["status"] != "done" for run in runs):
        raise SystemExit(1)
