from pathlib import Path
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import env_option, json_option, reading_options
from offbench.cli.printing import print_facts, print_json, readable
from offbench.files import check_new_file


@click.command(cls=GroupedCommand)
@click.argument("dataset")
@env_option
@reading_options
@click.option(
    "--plot", type=Path, metavar="FILE", help="Save returns and coverage to a new .png, .pdf or .svg."
)
@json_option
def info(dataset: str, env: str | None, reading: dict[str, Any], plot: Path | None, as_json: bool) -> None:
    """Describe and audit a dataset.

    DATASET is a D4RL, Minari, OGBench or built-in name, or a path.
    """
    from offbench.data.summary import summarize

    if plot:
        check_new_file(plot)
    data = offbench.load_dataset(dataset, env, **reading)
    facts = summarize(data)
    if plot:
        from offbench.reporting.plots.figures import save_figure

        save_figure(offbench.plot_dataset(data), plot)
    if as_json:
        print_json(facts)
        return
    del facts["warnings"], facts["origin"]
    bounds, keys = facts["action_bounds"], facts.pop("observation_keys")
    facts["action_bounds"] = f"{readable(min(bounds['low']))} to {readable(max(bounds['high']))}"
    print_facts(
        facts
        | ({"observation_keys": ", ".join(f"{key} ({width})" for key, width in keys.items())} if keys else {})
    )
