"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from offbench.files import check_new_file


def parse_pairs(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    parsed = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} has no value. Write {option.metavar}.")
        parsed[key.strip()] = value.strip()
    return parsed


env_option = click.option(
    "--env", metavar="ENV", help="A benchmark's name or a Gymnasium id: the data's environment."
)
legacy_option = click.option(
    "--legacy", is_flag=True, help="Evaluate in the old gym, and D4RL's own environments."
)
agent_option = click.option(
    "--agent", metavar="MODULE:CLASS", help="The class of an outside agent that has no entry point."
)
network_option = click.option(
    "--network", metavar="MODULE:CLASS", help="The network of your own that the policy was trained with."
)
device_option = click.option(
    "--device", default="auto", show_default=True, metavar="D", help="cpu, cuda or cuda:N."
)
out_option = click.option(
    "--out", default="results/runs", show_default=True, metavar="DIR", help="Where run folders go."
)


def _new_picture(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """It is checked before the work that it is to show."""
    if path:
        from offbench.reporting.plots.figures import check_picture_name

        check_new_file(path)
        check_picture_name(path)
    return path


plot_option = click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    callback=_new_picture,
    help="Save the plot to a new .png, .pdf or .svg.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=parse_pairs,
    help="Change a setting; `offbench list` shows them. May be repeated.",
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `load_dataset`, and passes them to the command as the dict `reading`."""

    @click.option(
        "--column",
        "columns",
        metavar="FIELD=NAMES",
        multiple=True,
        callback=parse_pairs,
        help="The file's columns for a field, such as observations=temp,flow_*. May be repeated.",
    )
    @click.option("--time-limit", type=int, metavar="N", help="Ends episodes in a file with no timeouts.")
    @click.option("--num-envs", type=int, metavar="N", help="How many parallel environments wrote the file.")
    @click.option("--discrete/--continuous", default=None, help="The kind of action. [default: by the file]")
    @click.option("--d4rl-compat", is_flag=True, help="Exactly the rows of d4rl.qlearning_dataset.")
    @functools.wraps(command)
    def with_reading(**options: Any) -> None:
        reading = {
            name: options.pop(name)
            for name in ("columns", "time_limit", "num_envs", "discrete", "d4rl_compat")
        }
        command(reading=reading, **options)

    return with_reading
