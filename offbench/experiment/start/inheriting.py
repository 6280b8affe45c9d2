"""Finding a run's source, and which of its settings the run inherits."""

from pathlib import Path
from typing import Any

from offbench.agents.registry import AGENTS, NamedAgent
from offbench.experiment.presets import own_defaults
from offbench.experiment.settings import default_settings
from offbench.experiment.start.files import is_folder_of_seeds, read_start_file, runs_by_seed
from offbench.experiment.start.point import StartingPoint
from offbench.runs.record import DatasetRecord, Preset
from offbench.settings import earlier_values

REWARD_UNITS = ("reward_scale", "reward_shift", "normalize_rewards", "standardize_rewards")
FOR_ANY_AGENT = ("hidden", "activation", "normalize", *REWARD_UNITS)
FOR_THE_SAME_AGENT = (
    *("unit_free", "layer_norm", "critics", "critic_hidden", "deterministic", "tanh_mean", "fixed_std"),
    *("actor_head", "context", "heads", "timesteps", "return_scale", "running_rate"),
)
"""These two lists have the settings that shape the networks and their units, which come from the source."""


def find_start(path: Path, agent: NamedAgent, data: DatasetRecord) -> StartingPoint:
    names = (agent.name, *agent.lineage)
    runs = runs_by_seed(path, names, data) if is_folder_of_seeds(path) else None
    if runs:
        path = min(runs.values(), key=lambda run: (run.status != "done", run.seed)).path
    first = read_start_file(path)
    config = earlier_values(AGENTS.get(first.note.agent, agent.kind).defaults) | first.note.config
    is_same = first.note.agent in names
    of_chunks = ("n_step", "action_samples") * agent.kind.traits().takes_chunks
    keys = (*FOR_ANY_AGENT, *(*FOR_THE_SAME_AGENT, *of_chunks) * is_same)
    inherited = {key: config[key] for key in keys if key in config and key in vars(agent.kind.defaults)}
    if first.run:
        config = first.run.record.experiment.added_settings | config | first.run.record.experiment.config
    return StartingPoint(first, runs, is_same, config, inherited)


def inherited_settings(
    start: StartingPoint, agent: NamedAgent, data: DatasetRecord, named: Preset | None
) -> dict[str, Any]:
    """They go over the defaults and the presets, but not over what a subclass or a named config chose."""
    values = dict(start.inherited) | ({"history": frames} if (frames := start.first.note.history) > 1 else {})
    # On the same rows, the source's dynamics can stay, though a fit's length would follow this run's.
    if start.source and start.source.dataset.fingerprint == data.fingerprint:
        keys = (key for key in default_settings(agent.kind) if key.startswith("dynamics."))
        values |= {key: start.config[key] for key in keys if key in start.config and key != "dynamics.model"}
    chosen = [
        *(named.settings if named else ()),
        *own_defaults(agent) * (agent.name != start.first.note.agent),
    ]
    return {key: value for key, value in values.items() if key not in chosen}
