"""A sweep file, read into grids. Nothing is expanded here."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from offbench.distillation.request import Unit
from offbench.errors import InputError, unknown_name
from offbench.experiment.options import Text, checked_seeds
from offbench.files import as_path
from offbench.settings import Count, Flag, Positive, Whole, checked, flatten
from offbench.sweeps.grid_points import OPTIONS, Data, Subset
from offbench.sweeps.search import Range, read_ranges

MAX_RUNS = 100_000

Table = Annotated[dict[str, Any], Meta(description="a table of `key = value`")]
Pair = Annotated[tuple[float, float], Meta(description="two numbers, such as [-1, 1]")]

READING = {"columns": Table, "time_limit": Count, "discrete": Flag, "d4rl_compat": Flag, "num_envs": Count}
DATA = {"env": Text, "legacy": Flag, "action_bounds": Pair, **READING}
SUBSET = {"min_size": Whole, "unit": Unit, "policy": Text}
SETTINGS = ("set", "vary", "search")
GRID = ("datasets", "agents", "seeds", "full", "subsets", "draws", "search_seed", "exclude")
KEYS = (*GRID, *SETTINGS, *DATA, *OPTIONS)

Values = dict[str, list[Any] | Range]


@dataclass(frozen=True)
class Grid:
    data: Data
    subsets: list[Subset | None]
    agents: list[str]
    seeds: list[int]
    options: dict[str, Any]
    shared: Values
    """The values of each setting, for every agent that has it."""
    own: dict[str, Values]
    """The same by agent."""
    exclusions: list[dict[str, Any]]
    draws: int | None
    search_seed: int

    def lists(self, agent: str) -> dict[str, list[Any]]:
        return {key: each for key, each in (self.shared | self.own[agent]).items() if isinstance(each, list)}

    def ranges(self, agent: str) -> dict[str, Range]:
        return {key: each for key, each in (self.shared | self.own[agent]).items() if isinstance(each, Range)}

    def draws_for(self, agent: str) -> int:
        if not self.ranges(agent):
            return 1
        if self.draws is None:
            raise InputError(
                "[search] needs a number of settings to draw. Write draws = 20 above all tables."
            )
        return self.draws

    @property
    def runs(self) -> int:
        """At most: exclusions are not counted."""
        settings = sum(
            math.prod(map(len, self.lists(agent).values())) * self.draws_for(agent) for agent in self.agents
        )
        return len(self.subsets) * len(self.seeds) * settings


def read_grids(table: Mapping[str, Any], folder: Path) -> list[Grid]:
    """One for each dataset of the file itself, and of each `[[also]]`, which replaces some of its keys."""
    top = _with_sources_located(table, folder)
    _check_keys(top, (*KEYS, "also"))
    others = _tables("also", top.pop("also", []))
    everyone = {
        checked("agents", name, Text) for each in (top, *others) for name in listed(each.get("agents", []))
    }
    grids, runs = [], 0
    for changes in ({}, *others):
        _check_keys(changes, KEYS)
        for grid in _grids(top | {"exclude": []} | (changes or top), folder, everyone):
            grids.append(grid)
            _check_size(runs := runs + grid.runs)
    if any(grid.draws for grid in grids) and not any(any(map(grid.ranges, grid.agents)) for grid in grids):
        raise InputError("draws has no ranges to draw from. Add a [search] table, or leave it out.")
    return grids


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _grids(table: Mapping[str, Any], folder: Path, everyone: set[str]) -> Iterator[Grid]:
    agents = list(dict.fromkeys(listed(table.get("agents", []))))
    if not agents:
        raise InputError('There are no agents. List some, such as agents = ["td3_bc", "iql"].')
    entries = listed(table.get("datasets", [{}] if "env" in table else []))
    if not entries:
        raise InputError('There are no datasets. List some, such as datasets = ["hopper-medium-v2"].')
    common = {key: table[key] for key in DATA if key in table}
    subsets: list[Subset | None] = [None] if checked("full", table.get("full", True), Flag) else []
    for each in _tables("subsets", table.get("subsets", [])):
        subsets += _subsets(each, folder)
        _check_size(len(subsets))
    if not subsets:
        raise InputError("full = false leaves nothing to train on. Add a [[subsets]] table.")
    shared, own = _settings(table, agents, everyone)
    for entry in entries:
        its_shared, its_own = _settings(entry if isinstance(entry, dict) else {}, agents, everyone)
        yield Grid(
            _data(entry, common, folder),
            subsets,
            agents,
            checked_seeds(table.get("seeds", [0])),
            {key: checked(key, table[key], kind) for key, kind in OPTIONS.items() if key in table},
            shared | its_shared,
            {
                name: {key: each for key, each in own[name].items() if key not in its_shared} | its_own[name]
                for name in agents
            },
            [flatten(each) for each in _tables("exclude", table.get("exclude", []))],
            checked("draws", table["draws"], Count) if "draws" in table else None,
            checked("search_seed", table.get("search_seed", 0), Whole),
        )


def _settings(
    table: Mapping[str, Any], agents: list[str], everyone: set[str]
) -> tuple[Values, dict[str, Values]]:
    """Those for every agent, and those for one."""
    tables = [checked(key, table.get(key, {}), Table) for key in SETTINGS]
    shared = _values(*({key: each[key] for key in each if key not in everyone} for each in tables))
    return shared, {
        name: _values(*(checked(name, each.get(name, {}), Table) for each in tables)) for name in agents
    }


def _values(fixed: Mapping[str, Any], varied: Mapping[str, Any], searched: Mapping[str, Any]) -> Values:
    fixed, varied, ranges = flatten(fixed), flatten(varied), read_ranges(flatten(searched))
    for (one, first), (other, second) in combinations(zip(SETTINGS, (fixed, varied, ranges), strict=True), 2):
        for key in sorted(first.keys() & second.keys()):
            raise InputError(f"{key} is under both [{one}] and [{other}]. Keep one.")
    for key, values in varied.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"[vary] takes a list of values for {key}. Give one, or move it to [set].")
    return {**{key: [value] for key, value in fixed.items()}, **varied, **ranges}


def _data(entry: Any, common: Mapping[str, Any], folder: Path) -> Data:
    given = {**common, **(entry if isinstance(entry, dict) else {"name": entry})}
    _check_keys(given, ("name", *DATA, *SETTINGS))
    values = {key: checked(key, given[key], DATA.get(key, Text)) for key in given if key not in SETTINGS}
    name, reading = values.pop("name", None), {key: values.pop(key) for key in READING if key in values}
    if not name and "env" not in values:
        raise InputError("An entry of datasets has neither a name nor an env. Give it one.")
    return Data(
        name or f"{values['env']} (online)", name and _located(name, folder), **values, reading=reading
    )


def _subsets(table: Mapping[str, Any], folder: Path) -> list[Subset]:
    _check_keys(table, ("methods", "ratios", "sizes", "set", *SUBSET))
    methods = [checked("methods", each, Text) for each in listed(table.get("methods", []))]
    budgets: list[dict[str, Any]] = [
        {name: checked(f"{name}s", each, kind)}
        for name, kind in (("ratio", Positive), ("size", Count))
        for each in listed(table.get(f"{name}s", []))
    ]
    if not methods or not budgets:
        raise InputError(
            '[[subsets]] needs methods and budgets, such as methods = ["best"] and ratios = [0.05].'
        )
    _check_size(len(methods) * len(budgets))
    common = {key: checked(key, table[key], kind) for key, kind in SUBSET.items() if key in table}
    common["config"] = flatten(checked("set", table.get("set", {}), Table))
    if "policy" in common:
        common["policy"] = _located(common["policy"], folder)
    return [Subset(method, **budget, **common) for method in methods for budget in budgets]


def _located(name: str, folder: Path) -> str:
    """A path is taken from the sweep file's folder, or else from the working one."""
    paths = (base / as_path(name) for base in (folder, Path()))
    return next((str(path.absolute()) for path in paths if path.exists()), name)


def _with_sources_located(value: Any, folder: Path, is_source: bool = False) -> Any:
    """`from` may stand at the top, and in any table of settings."""
    if isinstance(value, Mapping):
        return {key: _with_sources_located(each, folder, key == "from") for key, each in value.items()}
    if isinstance(value, list):
        return [_with_sources_located(each, folder, is_source) for each in value]
    return _located(value, folder) if is_source and value and isinstance(value, str) else value


def _tables(key: str, value: Any) -> list[dict[str, Any]]:
    return [checked(key, each, Table) for each in listed(value)]


def _check_keys(table: Mapping[str, Any], known: Iterable[str]) -> None:
    for key in (key for key in table if key not in known):
        raise unknown_name("key", key, known)


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"It has {runs:,} runs or more, and the limit is {MAX_RUNS:,}. Shorten a list, or split it."
        )
