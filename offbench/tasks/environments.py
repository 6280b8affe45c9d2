"""Gymnasium environments, by registered id only."""

import math
import warnings
from importlib.metadata import version

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple

from offbench.errors import InputError, unknown_name
from offbench.tasks.layout import leaves
from offbench.tasks.task import Bounds, Task


def make_registered(env_id: str, time_limit: int | None = None) -> gymnasium.Env:
    # gymnasium.make would import the module in "module:Env-v0", and an id can come from a file.
    if env_id not in gymnasium.registry:
        raise unknown_name(
            "environment",
            env_id,
            gymnasium.registry,
            "Give a registered Gymnasium id, or a name from `offbench list datasets`.",
        )
    try:
        with warnings.catch_warnings():
            # The v4 robots are chosen on purpose: they are the nearest to D4RL's.
            warnings.filterwarnings("ignore", ".*is out of date")
            return gymnasium.make(gymnasium.registry[env_id], max_episode_steps=time_limit)
    except (ImportError, gymnasium.error.Error) as error:
        raise InputError(f"{env_id} cannot be built here: {error}") from None


def make_task_env(task: Task) -> gymnasium.Env:
    return make_registered(task.env_id, task.time_limit)


def clip_actions(env: gymnasium.Env) -> gymnasium.Env:
    """Clip as D4RL did: stock robots charge their control cost on the unclipped action."""
    space = env.action_space
    assert isinstance(space, Box)
    return gymnasium.wrappers.TransformAction(
        env, lambda action: np.clip(action, space.low, space.high), space
    )


def inspect_task(env_id: str) -> Task:
    """The Task of any registered environment, read from its spaces."""
    with make_registered(env_id) as env:
        observations, actions = env.observation_space, env.action_space
    parts = dict(leaves(observations.spaces if isinstance(observations, Tuple) else observations))
    if not all(isinstance(part, Box | Discrete) and len(part.shape or ()) < 2 for part in parts.values()):
        raise InputError(
            f"{env_id} has observations of the form {observations}, and offbench needs vectors, or a dict of "
            "them. Images are not supported: use a version with states."
        )
    widths = tuple((key, math.prod(part.shape)) for key, part in parts.items())
    if isinstance(actions, Discrete):
        bounds: Bounds | None = Bounds.uniform(int(actions.start), int(actions.start + actions.n - 1), 1)
    elif isinstance(actions, Box) and len(actions.shape) == 1:
        bounds = (
            Bounds(tuple(map(float, actions.low)), tuple(map(float, actions.high)))
            if actions.is_bounded()
            else None
        )
    else:
        raise InputError(f"{env_id} has actions of the form {actions}. Use a flat Box or a Discrete space.")
    return Task(
        env_id,
        sum(width for _, width in widths),
        math.prod(actions.shape or ()),
        discrete=isinstance(actions, Discrete),
        action_bounds=bounds,
        time_limit=gymnasium.registry[env_id].max_episode_steps,
        observation_layout=None if "" in parts else widths,
    )


def simulator_versions(task: Task) -> dict[str, str]:
    """The versions that decide what a return in this environment means."""
    uses_mujoco = "mujoco" in str(gymnasium.registry[task.env_id].entry_point)
    return {name: version(name) for name in (("gymnasium", "mujoco") if uses_mujoco else ("gymnasium",))}


def check_playable(task: Task) -> None:
    if task.time_limit is None:
        raise InputError(
            f"{task.env_id} has no time limit, so an episode might never end. "
            "Register it with max_episode_steps."
        )
    make_task_env(task).close()
