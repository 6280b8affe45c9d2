"""The published settings or the named config of a run, between its defaults and the user's changes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from offbench.agents.registry import AGENTS, NamedAgent
from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.experiment.options import RunOptions
from offbench.experiment.settings import default_settings
from offbench.experiment.weighting import Weighting
from offbench.presets.lookup import SMALL_DATA, config_by_agent, find_presets, has_preset, is_benchmark
from offbench.runs.record import Preset
from offbench.settings import flatten

PROTOCOL = {"steps": None, "eval_every": 5000, "eval_episodes": 10}
"""The options that a preset may hold, with their defaults."""
SMALL_DATA_ROWS = range(5_000, 20_001)
"""Within a factor of two of the size that the config was chosen on."""


def published_presets(agent: NamedAgent, dataset: str, fine_tuning: bool) -> tuple[Preset, ...]:
    return without(find_presets(shipped_parent(agent), dataset, fine_tuning), own_defaults(agent))


def named_config(agent: NamedAgent, name: str | None) -> Preset | None:
    if name is None:
        return None
    by_agent = config_by_agent(name)
    if (found := by_agent.get(shipped_parent(agent))) is None:
        raise InputError(
            f"The config {name} has no settings for {agent.name}. Leave it out, or train one of: "
            f"{', '.join(by_agent)}."
        )
    return _without(found, own_defaults(agent))


def with_named_config(published: Sequence[Preset], named: Preset, dataset: Dataset) -> tuple[Preset, ...]:
    """It means the same on every dataset, so a benchmark's presets keep only their way of evaluating."""
    replaced = {key for each in published for key in each.settings} - {"eval_every", "eval_episodes"}
    unusable = () if dataset.has_rewards else flatten(Weighting())
    return (*without(published, replaced), *without([named], unusable))


def small_data_note(agent: NamedAgent, dataset: Dataset, options: RunOptions) -> str | None:
    is_small = len(dataset) in SMALL_DATA_ROWS and options.steps
    if not is_small or options.config_name or shipped_parent(agent) not in config_by_agent(SMALL_DATA):
        return None
    return (
        f"{dataset.origin.label} has only {len(dataset):,} rows. --config {SMALL_DATA} has settings for "
        f"{agent.name} on data of about that size."
    )


def missing_preset_note(agent: NamedAgent, dataset: str) -> list[str]:
    if not is_benchmark(dataset) or has_preset(shipped_parent(agent), dataset):
        return []
    return [
        f"There is no preset for {agent.name} on {dataset}, so it has its default settings. Published scores "
        "may come from tuned ones."
    ]


def without(presets: Sequence[Preset], keys: Collection[str]) -> tuple[Preset, ...]:
    return tuple(kept for each in presets if (kept := _without(each, keys)).settings)


def with_presets(options: RunOptions, presets: Sequence[Preset]) -> RunOptions:
    """The options with all that the user left open filled in."""
    suggested: dict[str, Any] = {key: value for each in presets for key, value in each.settings.items()}
    protocol = {key: suggested.pop(key, default) for key, default in PROTOCOL.items()}
    left_open = {key: value for key, value in protocol.items() if getattr(options, key) is None}
    return replace(options, config=suggested | options.config, **left_open)


def _without(preset: Preset, keys: Collection[str]) -> Preset:
    return Preset(preset.source, {key: value for key, value in preset.settings.items() if key not in keys})


def own_defaults(agent: NamedAgent) -> list[str]:
    """A subclass gets its shipped parent's settings, except for these, which it changed on purpose."""
    parent = shipped_parent(agent)
    own, inherited = default_settings(agent.kind), default_settings(AGENTS.get(parent, agent.kind))
    if parent in AGENTS:
        own["steps"], inherited["steps"] = agent.kind.default_steps, AGENTS[parent].default_steps
    return [key for key in inherited if key not in own or own[key] != inherited[key]]


def shipped_parent(agent: NamedAgent) -> str:
    return next(iter(agent.lineage), agent.name)
