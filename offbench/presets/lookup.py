"""The presets for an agent on a named dataset."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any

from offbench.runs.record import Preset
from offbench.settings import flatten

EVERY_AGENT = "protocol"


def find_presets(agent: str, dataset: str) -> tuple[Preset, ...]:
    """A file has a table for each agent. That has a `source`, and settings under patterns of names."""
    found = []
    for table in (each[key] for each in _files() for key in (EVERY_AGENT, agent) if key in each):
        matches = [values for key, values in table.items() if key != "source" and fnmatchcase(dataset, key)]
        if settings := {key: value for values in matches for key, value in flatten(values).items()}:
            found.append(Preset(table["source"], settings))
    return tuple(found)


@cache
def _files() -> list[dict[str, Any]]:
    paths = sorted((path for path in files(__package__).iterdir() if path.name.endswith(".toml")), key=str)
    return [tomllib.loads(path.read_text("utf-8")) for path in paths]
