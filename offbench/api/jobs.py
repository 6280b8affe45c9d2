"""From names and arguments to a checked Job."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from offbench.agents.registry import NamedAgent
from offbench.api import preflight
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
    if dataset is None:
        raise InputError(f"{agent.name} learns offline. Give it a dataset, such as local/pendulum-mixed-v0.")
    changes = flatten(config or {})
    Recipe.default(agent.kind).changed(changes, agent.name)  # Refuse a bad setting before any download.
    steps = checked("steps", agent.kind.default_steps if steps is None else steps, Count)
    asked = (("eval_every", eval_every, Count), ("eval_episodes", eval_episodes, Whole))
    protocol = {key: checked(key, value, kind) for key, value, kind in asked if value is not None}
    checkpoint_every = checked("checkpoint_every", checkpoint_every, Count | None) or max(1000, steps // 20)
    holdout = checked("holdout", holdout, Fraction)

    data = load_dataset(dataset, legacy_name(env) if env and legacy else env, **reading)
    if legacy:
        if data.task is None:
            raise InputError(f"{data.origin.name} has no environment. Name an old gym one with --env.")
        data = replace(data, task=data.task.on_legacy_backend())
    chosen = choose(agent, data.origin.name, changes, protocol, presets)
    preflight.check_kind(agent.name, chosen.recipe, data)
    recipe, episodes = chosen.recipe.resolved(data, steps), chosen.protocol["eval_episodes"]
    known_warnings = list_warnings(data)
    task = data.task
    data = preflight.with_bounds(data, action_bounds)
    asked_for_a_score = legacy or (env is not None and not (task and task.no_score))
    simulator, notes = preflight.find_simulator(data, episodes, required=asked_for_a_score)
    if recipe.imagination:
        notes += filter(None, [termination_rule(data)[1]])
    notes += [warning for warning in list_warnings(data) if warning not in known_warnings]

    experiment = Experiment(
        agent=agent.name,
        agent_code=agent.code,
        config=recipe.settings(),
        changed_settings=(*chosen.moved, *(["action_bounds"] if action_bounds else [])),
        presets=chosen.presets,
        dataset=DatasetRecord(data.origin, data.fingerprint, len(data)),
        task=task,
        action_bounds=data.action_bounds,
        steps=steps,
        eval_every=chosen.protocol["eval_every"],
        eval_episodes=episodes if simulator else 0,
        holdout=holdout,
        precision=precision,
    )
    for note in notes:
        log.warning(note)
    return Job(experiment, recipe, data, checkpoint_every, simulator, (*known_warnings, *notes))
