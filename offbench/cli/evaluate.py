import click

import offbench
from offbench.cli.options import agent_option, env_option, json_option, legacy_option
from offbench.cli.printing import print_facts, print_json


@click.command()
@click.argument("run")
@click.option("--episodes", type=int, metavar="N", help="[default: as in training]")
@env_option
@legacy_option
@agent_option
@json_option
def evaluate(
    run: str, episodes: int | None, env: str | None, legacy: bool, agent: str | None, as_json: bool
) -> None:
    """Play a finished run's policy."""
    facts = offbench.evaluate(run, episodes, env=env, legacy=legacy, agent=agent)
    if as_json:
        print_json(facts)
    else:
        print_facts({name: value for name, value in facts.items() if name != "returns"})
