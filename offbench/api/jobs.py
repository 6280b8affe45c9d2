"""From names and arguments to a checked Job."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from offbench.agents.registry import NamedAgent
from offbench.api import going_online, preflight
from offbench.api.choosing import choose
from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.data.summary import list_warnings
from offbench.dynamics.rollouts import termination_rule
from offbench.errors import InputError
from offbench.files import PathLike
from offbench.runs.record import DatasetRecord, Experiment
from offbench.settings import Count, Fraction, Whole, checked, flatten
from offbench.tasks.task import legacy_name
from offbench.training.job import Job
from offbench.training.recipe import Recipe

log = logging.getLogger(__name__)


def make_job(
    agent: NamedAgent,
    dataset: Dataset | PathLike | None,
    *,
    env: str | None = None,
    legacy: bool = False,
    steps: int | None = None,
    online_steps: int | None = None,
    delays: tuple[int, int] = (0, 0),
    workers: int = 1,
    save_policies: bool = False,
    eval_every: int | None = None,
    eval_episodes: int | None = None,
    checkpoint_every: int | None = None,
    holdout: float = 0.0,
    action_bounds: tuple[float, float] | None = None,
    config: Mapping[str, Any] | None = None,
    presets: bool = True,
    precision: str = "fp32",
    **reading: Any,
) -> Job:
    name, has_data, changes = agent.name, dataset is not None, flatten(config or {})
    asked_online = online_steps is not None or not agent.kind.default_steps
    steps, online_steps = going_online.lengths(name, agent.kind, has_data, steps, online_steps)
    # A bad setting is refused before any download.
    interaction = Recipe.default(agent.kind, True).changed(changes, name).interaction
    asked = (("eval_every", eval_every, Count), ("eval_episodes", eval_episodes, Whole))
    protocol = {key: checked(key, value, kind) for key, value, kind in asked if value is not None}
    checkpoint_every = checked("checkpoint_every", checkpoint_every, Count | None)
    holdout = checked("holdout", holdout, Fraction)
    delays = checked("observation_delay", delays[0], Whole), checked("action_delay", delays[1], Whole)

    env = legacy_name(env) if env and legacy else env
    if dataset is None:
        if holdout:
            raise InputError("With no dataset there is nothing to hold out. Leave out --holdout.")
        data = going_online.no_rows(name, env, delays, bool(interaction and interaction.augment))
    elif any(delays):
        raise InputError("A dataset's rows have no delay. Leave out the dataset or the delays.")
    else:
        data = load_dataset(dataset, env, **reading)
    if legacy:
        if data.task is None:
            raise InputError(f"{data.origin.name} has no environment. Name an old gym one with --env.")
        data = replace(data, task=data.task.on_legacy_backend())
    task, notes = data.task, []
    if online_steps and (task is None or task.no_score):
        if asked_online:
            raise InputError(
                f"{data.origin.name} has no environment to take online steps in. Name one with --env."
            )
        notes.append(f"{data.origin.name} has no environment, so {name} only pretrains.")
        online_steps = 0

    chosen = choose(
        agent,
        Recipe.default(agent.kind, online_steps > 0, has_data),
        data.origin.name,
        changes,
        protocol,
        presets,
    )
    preflight.check_kind(name, chosen.recipe, data)
    recipe, episodes = chosen.recipe.resolved(data, steps, online_steps), chosen.protocol["eval_episodes"]
    notes += going_online.check(name, recipe, data, online_steps, workers)
    known_warnings = list_warnings(data) if has_data else []
    data = preflight.with_bounds(data, action_bounds)
    required = legacy or online_steps > 0 or (env is not None and not (task and task.no_score))
    simulator, about_scores = preflight.find_simulator(data, episodes or online_steps, required)
    notes += about_scores
    if has_data:
        notes += filter(None, [termination_rule(data)[1]] if recipe.imagination else [])
        notes += [warning for warning in list_warnings(data) if warning not in known_warnings]
    fingerprint = data.fingerprint if has_data else hashlib.sha256(data.origin.name.encode()).hexdigest()

    experiment = Experiment(
        agent=agent.name,
        agent_code=agent.code,
        config=recipe.settings(),
        changed_settings=(*chosen.moved, *(["action_bounds"] if action_bounds else [])),
        presets=chosen.presets,
        dataset=DatasetRecord(data.origin, fingerprint, len(data)),
        task=task,
        action_bounds=data.action_bounds,
        steps=steps,
        online_steps=online_steps,
        workers=workers,
        eval_every=chosen.protocol["eval_every"],
        eval_episodes=episodes if simulator else 0,
        holdout=holdout,
        precision=precision,
    )
    for note in notes:
        log.warning(note)
    checkpoint_every = checkpoint_every or max(1000, experiment.total_steps // 20)
    return Job(
        experiment, recipe, data, checkpoint_every, simulator, (*known_warnings, *notes), save_policies
    )
