"""From a grid to its points, with all that can be checked before any data is read."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from offbench.agents.registry import NamedAgent, find_agent
from offbench.errors import InputError, unknown_name
from offbench.experiment.presets import named_config
from offbench.experiment.settings import Settings, default_settings, whole_number_settings
from offbench.runs.record import canonical
from offbench.settings import checked, takes_only_whole_numbers
from offbench.sweeps.file import Grid, Values, listed
from offbench.sweeps.grid_points import FULL, OPTIONS, GridPoint
from offbench.sweeps.search import Range

AXES = ("dataset", "method", "ratio", "size", "agent", "seed")
WHOLE_OPTIONS = {key for key, kind in OPTIONS.items() if takes_only_whole_numbers(kind)}
REPEATS_PER_DRAW = 50
"""A draw that repeats an earlier one is drawn again, until so many repeats show that no other is left."""

Variant = tuple[dict[str, Any], dict[str, Any], tuple[str, ...]]
"""The settings, the options, and the keys of those that vary."""


def expand(grids: Sequence[Grid]) -> list[GridPoint]:
    """The first grid's exclusions hold for all."""
    points, used, matched = [], set[str](), set[bytes]()
    for grid in grids:
        rules = {canonical(rule): rule for rule in (*grids[0].exclusions, *grid.exclusions)}
        for point in _points(grid):
            used.update(point.config, point.options)
            hits = {name: _excluded_seeds(rule, point) for name, rule in rules.items()}
            matched.update(name for name in hits if hits[name])
            if seeds := tuple(
                seed for seed in point.seeds if not any(seed in each for each in hits.values())
            ):
                points.append(replace(point, seeds=seeds))
    for key in (key for grid in grids for key in grid.shared if key not in used):
        agents = map(find_agent, {agent for grid in grids for agent in grid.agents})
        known = {name for agent in agents for name in _settings(agent, True, True, {})}
        remedy = "It has an effect on none of these agents. `offbench list agents` shows their settings."
        raise unknown_name("setting", key, known - {key}, remedy)
    for rule in (rule for grid in grids for rule in grid.exclusions if canonical(rule) not in matched):
        for key in (key for key in rule if key not in (*AXES, *used)):
            raise unknown_name("key of [[exclude]]", key, (*AXES, *used))
        raise InputError(f"The exclusion {rule} matches no run. Correct it, or remove it.")
    if not points:
        raise InputError("Every run is excluded. Remove an [[exclude]] table.")
    return points


def _points(grid: Grid) -> Iterator[GridPoint]:
    variants = {agent: list(_variants(grid, agent)) for agent in grid.agents}
    for subset, agent in itertools.product(grid.subsets, grid.agents):
        if grid.data.name or not subset:
            for config, options, varied in variants[agent]:
                yield GridPoint(grid.data, subset, agent, config, options, varied, tuple(grid.seeds))


def _variants(grid: Grid, agent: str) -> Iterator[Variant]:
    """Every combination of the lists, each with every draw from the ranges."""
    found, lists, ranges = find_agent(agent), grid.lists(agent), grid.ranges(agent)
    varied = [*(key for key in lists if len(lists[key]) > 1), *ranges]
    whole = whole_number_settings(found.kind) | WHOLE_OPTIONS
    for combination in itertools.product(*lists.values()):
        fixed, seen, repeats = dict(zip(lists, combination, strict=True)), set[bytes](), 0
        for ends in _at_their_ends(ranges):  # So that a range is not refused only once `draws` is raised.
            _divided(grid, found, grid.own[agent], fixed | ends)
        for number in itertools.count():
            drawn = {key: ranges[key].draw(key, grid.search_seed, number, key in whole) for key in ranges}
            config, options = _divided(grid, found, grid.own[agent], fixed | drawn)
            applied = config | options
            if (draw := canonical({key: drawn[key] for key in drawn if key in applied})) in seen:
                repeats += 1
            else:
                repeats = 0
                seen.add(draw)
                yield config, options, tuple(key for key in varied if key in applied)
            if len(seen) == grid.draws_for(agent) or repeats > REPEATS_PER_DRAW * len(seen):
                break


def _at_their_ends(ranges: Mapping[str, Range]) -> Iterator[dict[str, Any]]:
    for end in (0, -1) if ranges else ():
        yield {key: each.values[end] for key, each in ranges.items()}


def _divided(
    grid: Grid, found: NamedAgent, own: Values, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that this agent takes, and the options."""
    options = grid.options | {key: checked(key, given[key], OPTIONS[key]) for key in given if key in OPTIONS}
    online = bool(options.get("online_steps", found.kind.default_online_steps))
    named = named_config(found, options.get("config"))
    chosen = {**(named.settings if named else {}), **given}
    has = _settings(found, online, grid.data.name is not None, chosen) if grid.shared else ()
    config = {key: given[key] for key in given if key not in OPTIONS and (key in own or key in has)}
    Settings.of(found.kind, found.name, config, True, True)
    return config, options


def _settings(agent: NamedAgent, online: bool, has_data: bool, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """Those that have an effect on this agent. Rollouts and weighted sampling each bring in their own."""
    kind = agent.kind
    switches = {
        key: given[key] for key in given.keys() & {"real_ratio", "sampling"} & {*default_settings(kind)}
    }
    return Settings.of(kind, agent.name, switches, online, has_data).as_dict()


def _excluded_seeds(rule: Mapping[str, Any], point: GridPoint) -> set[int]:
    subset = point.subset
    facts = point.config | point.options | {"dataset": point.data.label, "agent": point.agent, "method": FULL}
    if subset:
        facts |= {"method": subset.method, "ratio": subset.ratio, "size": subset.size}
    if not all(key in facts and _matches(facts[key], rule[key]) for key in rule if key != "seed"):
        return set()
    return {seed for seed in point.seeds if _matches(seed, rule.get("seed", seed))}


def _matches(value: Any, wanted: Any) -> bool:
    return value == wanted or any(
        value == each or (isinstance(value, str) and isinstance(each, str) and fnmatchcase(value, each))
        for each in listed(wanted)
    )
