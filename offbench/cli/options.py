"""Options that several commands share."""

import click


def _parse_settings(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} has no value. Write KEY=VALUE.")
        settings[key.strip()] = value.strip()
    return settings


env_option = click.option(
    "--env", metavar="ENV", help="A benchmark's name or a Gymnasium id: the data's environment."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Change a setting; `offbench list` shows them. May be repeated.",
)
