"""Using a finished run."""

import logging
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from offbench.agents.registry import AgentLike, find_stored_agent
from offbench.catalog.lookup import find_task
from offbench.errors import InputError
from offbench.files import PathLike, as_path
from offbench.runs.folder import POLICY, Run, open_single_run
from offbench.settings import Count, checked
from offbench.tasks.environments import check_playable, simulator_versions
from offbench.tasks.task import Task, legacy_name, success_rate
from offbench.training.evaluation import Evaluator
from offbench.training.policy import Policy, StackPolicy, read_policy

log = logging.getLogger(__name__)


def load_policy(run: PathLike, agent: AgentLike | None = None) -> Policy:
    """The final policy of a run's folder, or that of a policy's file or a checkpoint. It runs on the CPU.

    `agent` is the class of an outside agent that no installed entry point names.
    """
    return Policy(stored_policy(run, agent))


def stored_policy(run: PathLike, agent: AgentLike | None = None) -> StackPolicy:
    return read_policy(policy_file(run), partial(find_stored_agent, given=agent))


def evaluate(
    run: PathLike,
    episodes: int | None = None,
    *,
    env: str | None = None,
    legacy: bool = False,
    agent: AgentLike | None = None,
) -> dict[str, Any]:
    """Play a run's final policy from the starts that it was evaluated on in training, and further ones.

    `episodes` defaults to the run's own number, and `env` to its own environment.
    """
    finished = _finished_run(as_path(run))
    experiment = finished.record.experiment
    episodes = checked("episodes", (experiment.eval_episodes or 10) if episodes is None else episodes, Count)
    task = experiment.task if env is None else find_task(legacy_name(env) if legacy else env)
    if task is None:
        raise InputError(f"{finished.path} was trained with no environment. Name one with --env.")
    task = task.on_legacy_backend() if legacy else task
    policy = stored_policy(finished.path, agent)
    check_fits(policy, task, str(finished.path))
    check_playable(task)
    if task.caveat:
        log.warning("The score is approximate. %s", task.caveat)
    with closing(Evaluator(task, [finished.seed], episodes)) as evaluator:
        outcomes = evaluator.play(policy, [0])[0]
    returns = [outcome.total_reward for outcome in outcomes]
    rate = success_rate(outcome.success for outcome in outcomes)
    return {
        "env": task.env_id,
        "simulator": simulator_versions(task),
        "episodes": episodes,
        "return_mean": fmean(returns),
        "return_std": pstdev(returns),
        "length_mean": fmean(outcome.length for outcome in outcomes),
        "score_mean": task.score(fmean(returns), rate),
        "success_rate": rate,
        "returns": returns,
    }


def check_fits(policy: StackPolicy, task: Task, source: str) -> None:
    setup = policy.agent.setup
    outputs = task.action_bounds.choices if task.discrete and task.action_bounds else task.action_dim
    if (setup.discrete, *setup.dims) != (task.discrete, task.observation_dim, outputs):
        raise InputError(
            f"The policy in {source} does not fit {task.env_id}. Name the environment of its data."
        )


def policy_file(run: PathLike) -> Path:
    path = as_path(run)
    return path if path.is_file() else _finished_run(path).path / POLICY


def _finished_run(path: Path) -> Run:
    run = open_single_run(path)
    if run.status != "done":
        raise InputError(f"{run.path} has no final policy: it is {run.status}. Run its train command again.")
    return run
