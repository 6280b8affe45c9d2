"""Training by name: from arguments to a checked Job."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from offbench.agents.registry import find_agent
from offbench.api import preflight
from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.data.summary import list_warnings
from offbench.dynamics.rollouts import termination_rule
from offbench.engine.choice import EngineChoice, Mode, Precision
from offbench.errors import InputError
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.runs.folder import DEFAULT_OUT, Run
from offbench.runs.record import DatasetRecord, Experiment
from offbench.settings import Count, Fraction, Whole, changed, check_keys, checked, flatten
from offbench.tasks.task import legacy_name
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
    status "failed", and the others go on. `legacy` evaluates in the old gym. `reading` goes to
    `load_dataset`.
    """
    agent_class = find_agent(agent)
    if dataset is None:
        raise InputError(f"{agent} learns offline. Give it a dataset, such as local/pendulum-mixed-v0.")
    defaults = flatten(agent_class.defaults) | flatten(agent_class.imagination or {})
    changes = flatten(config or {})
    check_keys(changes, defaults, agent)
    settings = changed(agent_class.defaults, changes)
    imagination = agent_class.imagination and changed(agent_class.imagination, changes)
    chosen = flatten(settings) | flatten(imagination or {})
    moved = [key for key, value in chosen.items() if value != defaults[key]]
    seed_list = preflight.checked_seeds(seeds)
    steps = checked("steps", agent_class.default_steps if steps is None else steps, Count)
    eval_every = checked("eval_every", eval_every, Count)
    eval_episodes = checked("eval_episodes", eval_episodes, Whole)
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
    preflight.check_kind(agent, agent_class, data)
    known_warnings = list_warnings(data)
    task = data.task
    data = preflight.with_bounds(data, action_bounds)
    asked_for_a_score = legacy or (env is not None and not (task and task.no_score))
    simulator, notes = preflight.find_simulator(data, eval_episodes, required=asked_for_a_score)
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
        preflight.check_rows(job, seed)
    fitting = default_stack_size(job, choice.device, jobs)
    for note in notes:
        log.warning(note)
    return train_in_parallel(job, seed_list, out, stack or fitting, choice, jobs, progress)
