"""Using a trained policy."""

import logging
from contextlib import closing
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from offbench.agents.registry import AgentLike
from offbench.catalog.lookup import find_task
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError, TrainingError
from offbench.evaluation.evaluator import Evaluator
from offbench.evaluation.video import Filmed, check_video, write_video
from offbench.experiment.options import Episodes
from offbench.files import PathLike, as_path
from offbench.policies.loading import PolicyLike, find_policy, open_policy, run_of, runner_for
from offbench.policies.policy import Policy
from offbench.policies.runner import ModuleRunner
from offbench.runs.record import IDENTITY_VERSION
from offbench.seeding import check_seed
from offbench.settings import Count, checked
from offbench.tasks.environments import check_playable, simulator_versions
from offbench.tasks.registration import env_code
from offbench.tasks.set_goals import check_goals
from offbench.tasks.task import legacy_name, success_rate

log = logging.getLogger(__name__)


@torch_defaults()
def load_policy(run: PathLike, agent: AgentLike | None = None, *, network: Any = None) -> Policy:
    """The final policy of a run's folder, or a policy's file, a checkpoint or an ONNX file, on the CPU.

    `agent` and `network` are the classes of your own that it was trained with, unless an installed entry
    point names them.
    """
    if not isinstance(file := find_policy(run), Path):
        raise InputError("That is a function already. Give a run's folder, or a policy's file.")
    return Policy(open_policy(file, agent, network))


@torch_defaults()
def evaluate(
    run: PolicyLike,
    episodes: int | None = None,
    *,
    env: str | None = None,
    legacy: bool = False,
    agent: AgentLike | None = None,
    network: Any = None,
    seed: int | None = None,
    video: PathLike | None = None,
) -> dict[str, Any]:
    """Play a run's final policy, a policy's file, a checkpoint, an ONNX file or a function of observations.

    `episodes` and `env` default to the run's own. `seed` picks the episodes' starts: by default those that
    the run was evaluated on in training, and further ones. `video` is a new .mp4 or .gif file, which
    shows the first episode.
    """
    policy = find_policy(run)
    trained = found.record.experiment if isinstance(policy, Path) and (found := run_of(policy)) else None
    episodes = ((trained and trained.eval_episodes) or 10) if episodes is None else episodes
    episodes = checked("episodes", checked("episodes", episodes, Count), Episodes)
    own_task = trained.task if trained else None
    task = own_task if env is None else find_task(legacy_name(env) if legacy else env)
    if task is None:
        raise InputError("That policy has no environment of its own. Name one with --env.")
    task = task.on_legacy_backend() if legacy else task
    runner = runner_for(policy, task, agent, network)
    check_playable(task)
    for note in check_goals(task, episodes) if runner.takes_goal else ():
        log.warning(note)
    if task.caveat:
        log.warning("The score is approximate. %s", task.caveat)
    knows_env = (
        trained and trained.identity == IDENTITY_VERSION and trained.eval_episodes and task == own_task
    )
    if trained and knows_env and env_code(task.env_id) != trained.env_code:
        log.warning("%s has other arguments or other code than it had in training.", task.env_id)
    own_seed = runner.module.signature.seeds[0] if isinstance(runner, ModuleRunner) else 0
    seeds = [own_seed if seed is None else check_seed(seed)]
    if video is not None:
        check_video(as_path(video), task)
    with closing(
        Evaluator(task, seeds, episodes, runner.most_lanes, with_goals=runner.takes_goal)
    ) as evaluator:
        if video is not None:
            evaluator.workers.stay_here()
            evaluator.envs.use((0, 0), filmed := Filmed(task))
        played = evaluator.play(runner, [0]).get(0)
    if played is None:
        raise TrainingError(evaluator.failures[0])
    if video is not None:
        write_video(as_path(video), filmed)
    returns = [episode.total_reward for episode in played]
    rate = success_rate(episode.success for episode in played)
    return {
        "env": task.env_id,
        "simulator": simulator_versions(task),
        "episodes": episodes,
        "return_mean": fmean(returns),
        "return_std": pstdev(returns),
        "length_mean": fmean(episode.length for episode in played),
        "score_mean": task.score(fmean(returns), rate),
        "success_rate": rate,
        "returns": returns,
    }
