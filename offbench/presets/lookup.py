"""The presets for an agent on a named dataset, and the configs that a user asks for by name."""

import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any

from offbench.runs.record import Preset
from offbench.settings import flatten

EVERY_AGENT = "protocol"
FINE_TUNING_FILE = "fine_tuning.toml"
SMALL_DATA = "small-data"
CONFIG_FILES = {SMALL_DATA: "small_data.toml"}
D4RL_NAME = (
    r"(halfcheetah|hopper|walker2d|ant|maze2d|antmaze|pen|door|hammer|relocate|kitchen)-[a-z-]+-v[012]"
)
WORLD = r"((point|ant|humanoid)maze|antsoccer|cube|puzzle)-[a-z0-9]+|scene"
OGBENCH_NAME = rf"([a-z0-9-]+-singletask(-task[1-5])?|({WORLD})-(navigate|stitch|explore|play|noisy))-v0"


def is_benchmark(dataset: str) -> bool:
    """Whether this is a D4RL or OGBench name, for which published settings could be expected."""
    return bool(re.fullmatch(f"{D4RL_NAME}|{OGBENCH_NAME}", dataset))


def has_preset(agent: str, dataset: str) -> bool:
    """Whether the agent's published settings for this dataset are known, even if they are its defaults."""
    return any(_matches([agent], dataset, fine_tuning=False))


def find_presets(agent: str, dataset: str, fine_tuning: bool = False) -> tuple[Preset, ...]:
    """Each setting stands once, under the last source that gives it."""
    by_source: dict[str, dict[str, Any]] = {}
    for source, settings in _matches([EVERY_AGENT, agent], dataset, fine_tuning):
        for other in by_source.keys() - {source}:
            by_source[other] = {key: value for key, value in by_source[other].items() if key not in settings}
        by_source[source] = by_source.get(source, {}) | settings
    return tuple(Preset(source, settings) for source, settings in by_source.items() if settings)


def config_by_agent(name: str) -> dict[str, Preset]:
    """A named config's file has a table of settings for each agent."""
    return {agent: Preset(name, flatten(table)) for agent, table in _read(CONFIG_FILES[name]).items()}


def _matches(agents: list[str], dataset: str, fine_tuning: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """A file has a table for each agent. That has a `source`, and settings under patterns of names."""
    if not is_benchmark(dataset):
        return
    for table in (file[agent] for file in _files(fine_tuning) for agent in agents if agent in file):
        for pattern, settings in table.items():
            if pattern != "source" and fnmatchcase(dataset, pattern):
                yield table["source"], flatten(settings)


@cache
def _files(fine_tuning: bool = True) -> list[dict[str, Any]]:
    found = {path.name for path in files(__package__).iterdir() if path.name.endswith(".toml")}
    offline = found - {FINE_TUNING_FILE, *CONFIG_FILES.values()}
    names = [*sorted(offline), FINE_TUNING_FILE] if fine_tuning else sorted(offline)
    return [_read(name) for name in names]


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / name).read_text("utf-8"))
