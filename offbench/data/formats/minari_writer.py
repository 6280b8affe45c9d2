"""Writing Minari's layout, through the minari package."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, Space

from offbench.data.dataset import Dataset
from offbench.data.episodes import episode_starts
from offbench.errors import InputError
from offbench.extras import import_extra
from offbench.files import atomic_folder
from offbench.tasks.layout import Layout
from offbench.tasks.simulators import registry
from offbench.tasks.task import Task

PURPOSE = "Writing a Minari dataset"


def write_minari(dataset: Dataset, folder: Path, dataset_id: str) -> None:
    minari = import_extra("minari", "minari", PURPOSE)
    import_extra("minari.dataset._storages.hdf5_storage", "minari", PURPOSE)
    _check_fits(dataset)
    layout = dataset.observation_layout
    observations = _nest(
        {key: Box(-np.inf, np.inf, (width,)) for key, width in layout or [("", dataset.observation_dim)]},
        Dict,
    )
    with atomic_folder(folder.absolute()) as staging:  # Minari mishandles a relative path.
        storage = minari.dataset.minari_storage.MinariStorage.new(
            staging / "data", observations, _action_space(dataset), _env_spec(dataset.task)
        )
        starts = episode_starts(dataset.episode)
        storage.update_episodes(
            minari.data_collector.EpisodeBuffer(**_episode(dataset, slice(start, stop), layout))
            for start, stop in zip(starts, [*starts[1:], len(dataset)], strict=True)
        )
        metadata = {
            "dataset_id": dataset_id if re.search(r"-v\d+$", dataset_id) else f"{dataset_id}-v0",
            "minari_version": minari.__version__,
            "description": f"Converted by offbench from {dataset.origin.label}.",
        }
        if dataset.task and dataset.task.reference_returns:
            metadata |= dict(
                zip(("ref_min_score", "ref_max_score"), dataset.task.reference_returns, strict=True)
            )
        storage.update_metadata(metadata)


def _check_fits(dataset: Dataset) -> None:
    name = dataset.origin.label
    if not dataset.has_rewards:
        raise InputError(f"{name} has no rewards, which Minari needs. Convert it --to d4rl.")
    inside = np.diff(dataset.episode) == 0
    if not dataset.has_whole_episodes or not dataset.has_next_action[:-1][inside].all():
        raise InputError(f"{name} has gaps in its episodes, which Minari cannot hold. Convert it --to d4rl.")
    if missing := int((~dataset.has_next_observation).sum()):
        raise InputError(
            f"Minari needs each episode's final observation, and {missing:,} episodes of {name} have none. "
            "--trim drops their last rows, with their rewards and terminals; --to d4rl keeps everything."
        )


def _env_spec(task: Task | None) -> EnvSpec | None:
    if task is None or task.no_score or task.scored_by != "return":
        return None
    with suppress(InputError):
        registry.prepare(task.env_id)
    spec = gymnasium.registry.get(task.env_id)
    if spec is None or not isinstance(spec.entry_point, str):
        return None
    return replace(spec, max_episode_steps=task.time_limit, kwargs=spec.kwargs | task.env_kwargs)


def _action_space(dataset: Dataset) -> Space:
    low, high = dataset.action_bounds.arrays()
    return Discrete(dataset.action_bounds.choices, start=int(low[0])) if dataset.discrete else Box(low, high)


def _episode(dataset: Dataset, rows: slice, layout: Layout | None) -> dict[str, Any]:
    states = np.concatenate([dataset.observations[rows], dataset.next_observations[rows][-1:]])
    keys, widths = zip(*layout or [("", dataset.observation_dim)], strict=True)
    return {
        "observations": _nest(
            dict(zip(keys, np.split(states, np.cumsum(widths)[:-1], 1), strict=True)), dict
        ),
        "actions": dataset.actions[rows, 0].astype(np.int64) if dataset.discrete else dataset.actions[rows],
        "rewards": dataset.rewards[rows],
        "terminations": dataset.terminated[rows],
        "truncations": dataset.truncated[rows],
    }


def _nest(parts: dict[str, Any], mapping: Any) -> Any:
    """From paths with slashes back to nested mappings. The empty path is a flat value."""
    if "" in parts:
        return parts[""]
    groups: dict[str, dict[str, Any]] = {}
    for path, part in parts.items():
        head, _, rest = path.partition("/")
        groups.setdefault(head, {})[rest] = part
    return mapping({head: _nest(group, mapping) for head, group in groups.items()})
