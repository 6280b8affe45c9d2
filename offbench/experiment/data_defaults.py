"""The defaults that depend on the kind of data. Presets and the user's changes override them."""

from collections.abc import Mapping
from typing import Any

from offbench.agents.registry import AGENTS, NamedAgent
from offbench.data.dataset import Dataset
from offbench.data.units import reward_unit
from offbench.experiment.presets import own_defaults, shipped_parent
from offbench.experiment.settings import default_settings
from offbench.presets.lookup import is_benchmark
from offbench.settings import Flag, Share, checked
from offbench.tasks.termination import RULES

OWN_REWARD_UNITS = ("reward_scale", "reward_shift", "normalize_rewards")
"""Whoever sets one of these has chosen the units of the rewards."""


def data_defaults(agent: NamedAgent, dataset: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` has the settings that the user or a preset gave."""
    defaults, own = default_settings(agent.kind), own_defaults(agent)
    values: dict[str, Any] = {}

    def setting(key: str, kind: Any, otherwise: Any = None) -> Any:
        return checked(key, given.get(key, defaults.get(key, otherwise)), kind)

    # Plain cloning reads no rewards and fits no model, and its observations are normalized in any case.
    traits = agent.kind.traits()
    has_units = traits.needs_rewards or traits.takes_goal or setting("real_ratio", Share, 1) < 1
    if setting("unit_free", Flag) or ("unit_free" not in given and has_units and has_own_units(dataset)):
        values = {"unit_free": True, "dynamics.standardize": True}
        if given.get("halt_reward", defaults.get("halt_reward")) in (None, "auto"):
            values["halt_ends"] = not setting("halt", Flag, False)
        # An agent that was written from scratch was written for the batches that its own defaults give.
        if shipped_parent(agent) in AGENTS:
            values["normalize"] = True
            has_chosen = any(key in given or key in own for key in OWN_REWARD_UNITS)
            values["standardize_rewards"] = not (has_chosen or traits.takes_goal)
            if "return_scale" in defaults:
                values["return_scale"] = defaults["return_scale"] / reward_unit(dataset.outcomes.rewards)
    if given.get("termination", defaults.get("termination")) in (None, "auto"):
        values["dynamics.learn_termination"] = has_unknown_ends(dataset)
    return {key: value for key, value in values.items() if key in defaults and key not in own}


def dynamics_defaults(dataset: Dataset) -> dict[str, bool]:
    return {"standardize": has_own_units(dataset), "learn_termination": has_unknown_ends(dataset)}


def has_own_units(dataset: Dataset) -> bool:
    """A benchmark's are those that the published settings were tuned in."""
    is_published = is_benchmark(dataset.origin.name) or (dataset.task and dataset.task.d4rl_name)
    return bool(len(dataset)) and not is_published


def has_unknown_ends(dataset: Dataset) -> bool:
    """Whether episodes may end by a rule that offbench lacks. An online run has no rows to tell by yet."""
    if dataset.task and dataset.task.termination in RULES:
        return False
    return not len(dataset) or bool(dataset.outcomes.terminated.any())
