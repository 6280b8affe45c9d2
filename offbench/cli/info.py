import click

import offbench
from offbench.cli.options import env_option, json_option
from offbench.cli.printing import print_facts, print_json, readable


@click.command()
@click.argument("dataset")
@env_option
@json_option
def info(dataset: str, env: str | None, as_json: bool) -> None:
    """Describe a dataset.

    DATASET is a D4RL name, a Minari id, a built-in name or a path.
    """
    from offbench.data.summary import summarize

    facts = summarize(offbench.load_dataset(dataset, env))
    if as_json:
        print_json(facts)
        return
    del facts["warnings"], facts["origin"]
    if bounds := facts["action_bounds"]:
        facts["action_bounds"] = f"{readable(min(bounds['low']))} to {readable(max(bounds['high']))}"
    print_facts(facts)
