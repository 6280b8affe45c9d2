"""Environments that name a state to reach, in `info["goal"]` at a reset, as OGBench's do."""

from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np
from gymnasium.utils import seeding

from offbench.errors import InputError
from offbench.tasks.environments import make_task_env
from offbench.tasks.task import Task


def reset_with_goal(env: gymnasium.Env, task: Task, seed: int, episode: int) -> tuple[Any, np.ndarray]:
    """The first observation and the goal. Episodes take the environment's numbered tasks in turn."""
    options = {"task_id": episode % count + 1} if (count := _task_count(env)) else None
    # OGBench settles a goal by random actions, from a space that it does not seed, or makes anew for each.
    env.unwrapped.action_space.seed(seed)
    make = seeding.np_random
    with patch.object(seeding, "np_random", lambda own=None: make(seed if own is None else own)):
        observation, info = env.reset(seed=seed, options=options)
    if np.shape(info.get("goal", ())) != (task.observation_dim,):
        raise InputError(
            f'{task.env_id} sets no goal, which would be an observation in info["goal"] at each reset. Name '
            "an environment that does, such as pointmaze-medium-navigate-v0."
        )
    return observation, info["goal"]


def check_goals(task: Task, episodes: int) -> list[str]:
    """Refuse an environment that sets no goal, and note if its tasks are not played equally often."""
    with make_task_env(task) as env:
        reset_with_goal(env, task, 0, 0)
        count = _task_count(env) or 1
    note = f"{episodes} episodes do not cover the {count} tasks of {task.env_id} evenly."
    return [f"{note} Give a multiple of {count}."] * bool(episodes % count)


def _task_count(env: gymnasium.Env) -> int | None:
    return getattr(env.unwrapped, "num_tasks", None)
