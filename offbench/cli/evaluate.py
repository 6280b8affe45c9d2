import os
from typing import Any

import click

import offbench
from offbench.cli.help import GroupedCommand
from offbench.cli.options import agent_option, env_option, json_option, legacy_option, network_option
from offbench.cli.printing import print_facts, print_json


@click.command(cls=GroupedCommand)
@click.argument("run", metavar="POLICY")
@click.option("--episodes", type=int, metavar="N", help="[default: as in training]")
@click.option("--seed", type=int, metavar="S", help="Picks the episodes' starts. [default: the run's]")
@click.option("--video", metavar="FILE", help="A new .mp4 or .gif of the first episode.")
@env_option
@legacy_option
@agent_option
@network_option
@json_option
def evaluate(run: str, as_json: bool, **options: Any) -> None:
    """Play a policy, and print its returns.

    POLICY is a finished run, a policy's file, a checkpoint, an ONNX file, or package.module:function.
    """
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # A video needs no window, so pygame looks for none.
    facts = offbench.evaluate(run, **options)
    if as_json:
        print_json(facts)
    else:
        print_facts({name: value for name, value in facts.items() if name != "returns"})
