"""Choosing among policies with no simulator."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from rich.progress import Progress

from offbench.agents.registry import AgentLike, find_agent
from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.data.dataset import Dataset
from offbench.dynamics.checks import check_model
from offbench.dynamics.config import DynamicsConfig
from offbench.engine.choice import EngineChoice
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError, TrainingError
from offbench.evaluation.estimation.candidates import Candidate, find_candidates
from offbench.evaluation.estimation.estimates import MOST_OFF_DATA, Estimates, Method
from offbench.evaluation.estimation.fqe import MOST_STACKED, FittedQ, FQEConfig
from offbench.evaluation.estimation.model_rollouts import ModelEstimator, default_dynamics, fit_model
from offbench.evaluation.estimation.neighbours import Neighbours
from offbench.evaluation.estimation.problem import DEFAULT_DISCOUNT, Problem, Returns, logged_return
from offbench.experiment.config import RunConfig
from offbench.policies.loading import PolicyLike, run_of
from offbench.runs.folder import EstimateResult, Run, policy_files
from offbench.seeding import check_seed
from offbench.settings import Count, Share, as_text, changed, check_keys, check_keywords, checked, flatten
from offbench.terminal import progress_bar

log = logging.getLogger(__name__)

MethodConfig = DynamicsConfig | FQEConfig


@torch_defaults()
def estimate(
    dataset: DatasetLike,
    policies: PolicyLike | Run | Iterable[PolicyLike | Run],
    *,
    method: Method | None = None,
    discount: float = DEFAULT_DISCOUNT,
    horizon: int | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
    record: bool = False,
    env: str | None = None,
    agent: AgentLike | None = None,
    network: Any = None,
    device: str = "auto",
    progress: bool = True,
    **reading: Any,
) -> Estimates:
    """Estimate each policy's discounted return from the dataset alone. Print the result for a ranked table.

    A policy is a run, a folder of runs or of policies' files, one such file, or a function of raw
    observations. `method` is "model" by default, or "fqe", which discrete actions need. `horizon` defaults to
    the task's time limit. `record` also saves each estimate with its run, where `report` finds it.
    """
    check_keywords(reading, estimate, load_dataset)
    discount, seed = checked("discount", discount, Share), check_seed(seed)
    horizon = checked("horizon", horizon, Count | None) or reading.get("time_limit")
    choice, data = EngineChoice.from_options(device, "auto", "fp32"), load_dataset(dataset, env, **reading)
    method = checked("method", method or ("fqe" if data.discrete else "model"), Method)
    problem = Problem.of(data, discount, horizon, seed)
    defaults = _default_settings(method, problem)
    settings = _settings(method, defaults, problem, flatten(config or {}))
    is_list = isinstance(policies, Iterable) and not isinstance(policies, str) and not callable(policies)
    candidates = find_candidates(policies if is_list else [policies], data, agent, network)  # type: ignore[arg-type, list-item]
    action_errors = [each.action_error(problem.held_out) for each in candidates]

    with progress_bar(visible=progress) as bars:
        if isinstance(settings, FQEConfig):
            returns = _by_fqe(problem, settings, candidates, choice, bars)
        else:
            returns = _by_model(problem, settings, candidates, choice, bars)
    table = _table(candidates, returns).assign(action_error=action_errors)
    found = Estimates(
        table, method, discount, problem.horizon, logged_return(data, discount, problem.horizon)
    )
    if record:
        _record(found, candidates, data, problem.horizon if horizon else 0, _changes(defaults, settings))
    return found


def check_estimable(config: RunConfig) -> None:
    """For the option `estimate`, before any training."""
    if config.options.estimate:
        if not config.settings.has_data:
            raise InputError(
                "An estimate is made from a dataset, and this run has none. Leave out --estimate."
            )
        kind = config.settings.agent_class
        remembers = kind.has_memory or config.settings.history.history > 1
        if kind.traits().takes_goal or (remembers and config.dataset.discrete):
            raise InputError(
                "No method can estimate a policy that takes a goal, or one with discrete actions that "
                "remembers its episode. Leave out --estimate."
            )
        Problem.of(config.dataset, DEFAULT_DISCOUNT, None, 0)


def estimate_runs(
    dataset: Dataset, runs: Sequence[Run], agent: AgentLike, changes: Mapping[str, Any], **options: Any
) -> None:
    """Record estimates for those of one agent's finished runs that lack them."""
    network = changes.get("network", getattr(find_agent(agent).kind.defaults, "network", None))
    if left := [run for run in runs if run.status == "done" and not run.read_estimates()]:
        estimate(dataset, left, record=True, agent=agent, network=network, **options)


def _default_settings(method: Method, problem: Problem) -> MethodConfig:
    if method == "model" and problem.fitted.discrete:
        raise InputError("Model rollouts need continuous actions. Give --method fqe.")
    return default_dynamics(problem.fitted) if method == "model" else FQEConfig()


def _settings(
    method: Method, defaults: MethodConfig, problem: Problem, changes: Mapping[str, Any]
) -> MethodConfig:
    changes = {key.removeprefix("dynamics."): value for key, value in changes.items()}
    check_keys(changes, flatten(defaults), method)
    if method == "model" and "members" in changes:
        changes = {"elites": changes["members"]} | changes
    settings: MethodConfig = changed(defaults, changes)
    if getattr(settings, "elites", settings.members) < 2:
        raise InputError("An interval needs members that can disagree. Give at least 2 members and elites.")
    if isinstance(settings, DynamicsConfig):
        check_model(settings, problem.fitted.observation_dim, problem.fitted.action_dim)
    return settings


def _changes(defaults: MethodConfig, settings: MethodConfig) -> str:
    usual, given = flatten(defaults), sorted(flatten(settings).items())
    return ", ".join(f"{key}={as_text(value)}" for key, value in given if value != usual[key])


def _by_model(
    problem: Problem,
    config: DynamicsConfig,
    candidates: Sequence[Candidate],
    choice: EngineChoice,
    bars: Progress,
) -> list[Returns]:
    engine = choice.engine_for(config.max_updates or 0)
    with engine.running():
        fitting = partial(bars.advance, bars.add_task("dynamics", total=config.max_updates))
        estimator = ModelEstimator(problem, config, fit_model(problem, config, engine, fitting))
        rolling = partial(bars.advance, bars.add_task("rollouts", total=problem.horizon))
        return estimator([each.runner for each in candidates], Neighbours(problem), rolling)


def _by_fqe(
    problem: Problem, config: FQEConfig, candidates: Sequence[Candidate], choice: EngineChoice, bars: Progress
) -> list[Returns]:
    for each in (each for each in candidates if each.has_memory):
        raise InputError(f"{each.name} remembers its episode, which FQE cannot follow. Give --method model.")
    stacks = [candidates[first : first + MOST_STACKED] for first in range(0, len(candidates), MOST_STACKED)]
    updates, returns = config.updates_for(problem), []
    advance = partial(bars.advance, bars.add_task("critics", total=updates * len(stacks)))
    engine = choice.engine_for(updates)
    with engine.running():
        neighbours = Neighbours(problem)
        for stack in stacks:
            returns += FittedQ(problem, config, [each.runner for each in stack], engine)(neighbours, advance)
    return returns


def _table(candidates: Sequence[Candidate], returns: Sequence[Returns]) -> pd.DataFrame:
    table = pd.DataFrame([each.interval() for each in returns], columns=["estimate", "low", "high"])
    table.insert(0, "policy", [each.name for each in candidates])
    for name in table["policy"][table.isna().any(axis=1)]:
        raise TrainingError(f"The estimate of {name} is not finite. Leave it out, or lower lr.")
    off_data = pd.Series([each.off_data for each in returns])
    ranks = table["estimate"].where(off_data <= MOST_OFF_DATA).rank(method="min", ascending=False)
    return table.assign(supported=ranks.notna(), rank=ranks.astype("Int64"), off_data=off_data)


def _record(
    found: Estimates, candidates: Sequence[Candidate], data: Dataset, horizon: int, settings: str
) -> None:
    """An estimate replaces those of its step. It replaces all that were made in another way."""
    way = found.method, found.discount, found.data_return, data.fingerprint, horizon, settings
    for candidate, line in zip(candidates, found.to_dict()["policies"], strict=True):
        run = run_of(candidate.file) if candidate.file else None
        steps: dict[Path | None, int] = (
            {file: step for step, file in policy_files(run).items()} if run else {}
        )
        if not run or candidate.file not in steps:
            log.warning("%s is no run's policy or snapshot, so its estimate is not recorded.", candidate.name)
            continue
        new = EstimateResult(
            steps[candidate.file], line["estimate"], line["low"], line["high"], line["supported"], *way
        )
        kept = [each for each in run.read_estimates() if each[-len(way) :] == way and each.step != new.step]
        run.write_estimates(sorted([*kept, new]))
