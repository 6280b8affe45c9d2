from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import env_option, reading_options
from offbench.files import as_path, check_new_file


@click.command(cls=GroupedCommand)
@click.argument("dataset")
@click.option("--to", required=True, type=click.Choice(["d4rl", "minari"]), help="The layout to write.")
@click.option("--trim", is_flag=True, help="Drop rows with no next observation, which Minari cannot hold.")
@env_option
@reading_options
@click.option(
    "-o", "--out", required=True, type=Path, metavar="OUT", help="A new HDF5 file, or a new Minari folder."
)
def convert(dataset: str, to: Any, trim: bool, env: str | None, reading: dict[str, Any], out: Path) -> None:
    """Write a dataset in D4RL's layout or Minari's."""
    check_new_file(as_path(out))
    offbench.save_dataset(offbench.load_dataset(dataset, env, **reading), out, to, trim=trim)
    click.echo(out)
