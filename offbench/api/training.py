"""Training by name. All that can be refused is refused here, before any work starts."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from offbench.agents.base import Agent, TDConfig
from offbench.agents.registry import find_agent
from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.data.summary import list_warnings
from offbench.dynamics.fit import check_fittable
from offbench.dynamics.rollouts import termination_rule
from offbench.engine.choice import EngineChoice, Mode, Precision
from offbench.errors import InputError
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.runs.folder import DEFAULT_OUT, Run
from offbench.runs.record import DatasetRecord, Experiment
from offbench.seeding import check_seed
from offbench.settings import Count, Fraction, Whole, changed, check_keys, checked, flatten
from offbench.tasks.environments import check_playable, simulator_versions
from offbench.tasks.task import Bounds, legacy_name
from offbench.training.job import Job
from offbench.training.memory import default_stack_size
from offbench.training.parallel import train_in_parallel

log = logging.getLogger(__name__)


def train(
    agent: str,
    dataset: Dataset | PathLike | None = None,
    *,
    env: str | None = None,
    legacy: bool = False,
    steps: int | None = None,
    seeds: Iterable[int] = (0,),
    eval_every: int = 5000,
    eval_episodes: int = 10,
    checkpoint_every: int | None = None,
    holdout: float = 0.0,
    action_bounds: tuple[float, float] | None = None,
    config: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: Precision = "fp32",
    engine: Mode = "auto",
    stack: int | None = None,
    jobs: int = 1,
    out: PathLike = DEFAULT_OUT,
    progress: bool = True,
    **reading: Any,
) -> list[Run]:
    """Train one run a seed, under `out`. The same call again resumes what is unfinished and skips the rest.

    `config` changes settings by name, as `--set` does. A seed that fails does not raise: its run has the
    status "failed", and the others go on. `reading` goes to `load_dataset`.
    """
    agent_class = find_agent(agent)
    if dataset is None:
        raise InputError(f"{agent} learns offline. Give it a dataset, such as local/pendulum-mixed-v0.")
    changes, defaults = (
        flatten(config or {}),
        flatten(agent_class.defaults) | flatten(agent_class.imagination or {}),
    )
    check_keys(changes, defaults, agent)
    settings = changed(agent_class.defaults, changes)
    imagination = agent_class.imagination and changed(agent_class.imagination, changes)
    moved = [
        key
        for key, value in (flatten(settings) | flatten(imagination or {})).items()
        if value != defaults[key]
    ]
    seed_list = _checked_seeds(seeds)
    steps = checked("steps", agent_class.default_steps if steps is None else steps, Count)
    eval_every, eval_episodes = (
        checked("eval_every", eval_every, Count),
        checked("eval_episodes", eval_episodes, Whole),
    )
    checkpoint_every = checked("checkpoint_every", checkpoint_every, Count | None) or max(1000, steps // 20)
    holdout, stack = checked("holdout", holdout, Fraction), checked("stack", stack, Count | None)
    jobs, choice = checked("jobs", jobs, Count), EngineChoice.from_options(device, engine, precision)
    out = as_path(out)
    check_writable_folder(out)

    data = load_dataset(dataset, legacy_name(env) if env and legacy else env, **reading)
    if legacy:
        if data.task is None:
            raise InputError(f"{data.origin.name} has no environment. Name an old gym one with --env.")
        data = replace(data, task=data.task.on_legacy_backend())
    _check_kind(agent, agent_class, data)
    known_warnings = list_warnings(data)
    task = data.task
    data = _with_bounds(data, action_bounds)
    simulator, notes = _simulator(
        data, eval_episodes, required=legacy or (env is not None and not (task and task.no_score))
    )
    if imagination:
        imagination = imagination.sized_for(len(data), steps)
        notes += filter(None, [termination_rule(data)[1]])
    notes += [warning for warning in list_warnings(data) if warning not in known_warnings]

    experiment = Experiment(
        agent=agent,
        config=flatten(settings) | flatten(imagination or {}),
        changed_settings=(*moved, *(["action_bounds"] if action_bounds else [])),
        dataset=DatasetRecord(data.origin, data.fingerprint, len(data)),
        task=task,
        action_bounds=data.action_bounds,
        steps=steps,
        eval_every=eval_every,
        eval_episodes=eval_episodes if simulator else 0,
        holdout=holdout,
        precision=precision,
    )
    job = Job(
        experiment,
        agent_class,
        settings,
        imagination,
        data,
        checkpoint_every,
        simulator,
        (*known_warnings, *notes),
    )
    for seed in seed_list:
        _check_rows(job, seed)
    fitting = default_stack_size(job, choice.device, jobs)
    for note in notes:
        log.warning(note)
    return train_in_parallel(job, seed_list, out, stack or fitting, choice, jobs, progress)


def _checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise InputError(
            f"seeds is a list of seeds, not their number. Give one such as [0, 1, 2], not {seeds!r}."
        )
    listed = [check_seed(seed) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"The seeds cannot be {listed}. Give one or more, each once, such as 0,1,2.")
    return listed


def _check_kind(name: str, agent_class: type[Agent], dataset: Dataset) -> None:
    if isinstance(agent_class.defaults, TDConfig):
        dataset.require_rewards(name)
    if not dataset.discrete:
        return
    if not agent_class.takes_discrete:
        raise InputError(
            f"{name} needs continuous actions, and {dataset.origin.name} has discrete ones. Use bc."
        )
    (low,), (high,) = dataset.action_bounds.low, dataset.action_bounds.high
    if dataset.actions.min() < low or dataset.actions.max() > high:
        raise InputError(
            f"{dataset.origin.name} has actions outside {low:g} to {high:g}. Name its own environment."
        )


def _with_bounds(dataset: Dataset, limits: tuple[float, float] | None) -> Dataset:
    """The dataset with its bounds fixed, so that a part of it has the same ones."""
    task = dataset.task
    if limits is None:
        return dataset.with_bounds(dataset.action_bounds)
    if dataset.discrete:
        raise InputError(
            f"{dataset.origin.name} has discrete actions. Leave out the bounds, or give --continuous."
        )
    low, high = limits
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"The action bounds cannot be {low} and {high}. Give two finite numbers, the lower first."
        )
    if (
        task
        and task.action_bounds
        and (low < max(task.action_bounds.low) or high > min(task.action_bounds.high))
    ):
        raise InputError(
            f"The action bounds {low} and {high} reach outside those of {task.env_id}. Leave them out."
        )
    return dataset.with_bounds(Bounds.uniform(low, high, dataset.action_dim))


def _simulator(dataset: Dataset, episodes: int, required: bool) -> tuple[dict[str, str] | None, list[str]]:
    """The simulator's versions, or None and the reason why there will be no score."""
    if not episodes:
        return None, []
    if dataset.task is None:
        return None, [
            f"{dataset.origin.name} has no environment, so there will be no score. --env names one."
        ]
    try:
        check_playable(dataset.task)
    except InputError as error:
        if required:
            raise
        return None, [f"There will be no score. {error}"]
    caveat = dataset.task.caveat
    return simulator_versions(dataset.task), [f"The score will be approximate. {caveat}"] if caveat else []


def _check_rows(job: Job, seed: int) -> None:
    name = job.dataset.origin.label
    if not len(job.sampled_rows(seed)):
        raise InputError(
            f"No training row of {name} has a next observation to learn from. Use more data, or bc."
        )
    if job.imagination:
        check_fittable(int((job.dataset.has_next_observation & ~job.held_out(seed)).sum()), name)
