import textwrap

import click

from offbench.cli.help import GroupedCommand
from offbench.cli.options import json_option
from offbench.cli.printing import print_json


@click.command("list", cls=GroupedCommand)
@click.argument("kind", type=click.Choice(["agents", "datasets", "methods"]))
@json_option
def listing(kind: str, as_json: bool) -> None:
    """List the agents or methods with their settings, or the datasets."""
    from offbench.api import listings
    from offbench.settings import as_text

    choices = {
        "agents": listings.list_agents,
        "datasets": listings.list_datasets,
        "methods": listings.list_methods,
    }
    entries = choices[kind]()
    if as_json:
        print_json(entries)
        return
    width = max(len(entry["name"]) for entry in entries) + 2
    for entry in entries:
        about = entry.get("description") or f"{entry['env'] or '-'}{'  (on disk)' * entry['on_disk']}"
        click.echo(f"{entry['name']:{width}}{about}".rstrip())
        if settings := "  ".join(
            f"{key}={as_text(value)}" for key, value in entry.get("settings", {}).items()
        ):
            click.echo(
                textwrap.indent(textwrap.fill(settings, 100 - width, break_on_hyphens=False), " " * width)
            )
