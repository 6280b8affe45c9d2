"""Which settings a run gets: the agent's defaults, then the dataset's presets, then the user's changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from offbench.agents.registry import NamedAgent
from offbench.presets.lookup import find_presets
from offbench.runs.record import Preset
from offbench.settings import flatten
from offbench.training.recipe import Recipe

PROTOCOL = {"eval_every": 5000, "eval_episodes": 10}


@dataclass(frozen=True)
class Chosen:
    recipe: Recipe
    protocol: dict[str, int]
    presets: tuple[Preset, ...]
    """As far as the user did not override them."""
    moved: tuple[str, ...]


def choose(
    agent: NamedAgent,
    default: Recipe,
    dataset: str,
    changes: Mapping[str, Any],
    protocol: Mapping[str, int],
    use_presets: bool,
) -> Chosen:
    published = find_presets(agent.name, dataset)
    used = published if use_presets else ()
    suggested = {key: value for preset in used for key, value in preset.settings.items()}
    base = default.changed(
        {key: value for key, value in suggested.items() if key not in PROTOCOL}, agent.name
    )
    recipe = base.changed(changes, agent.name)
    recipe.refuse_idle(changes)
    before, after = flatten(base.rollouts or {}) | base.settings(), recipe.settings()
    moved = [key for key in changes if after[key] != before.get(key)]
    if published and not use_presets:
        moved.append("presets")

    applied = []
    for preset in used:
        if kept := {
            key: value
            for key, value in preset.settings.items()
            if key in (*after, *PROTOCOL) and key not in (*changes, *protocol)
        }:
            applied.append(Preset(preset.source, kept))
    schedule = {key: suggested.get(key, default) for key, default in PROTOCOL.items()} | dict(protocol)
    return Chosen(recipe, schedule, tuple(applied), tuple(moved))
