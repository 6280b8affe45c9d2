"""Gymnasium environments, by registered id only."""

import warnings
from importlib.metadata import version

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from offbench.errors import InputError, unknown_name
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
    if not isinstance(observations, Box) or len(observations.shape) != 1:
        raise InputError(
            f"{env_id} has observations of the form {observations}, and offbench needs flat vectors. "
            "Register a version that is wrapped in FlattenObservation."
        )
    limit = gymnasium.registry[env_id].max_episode_steps
    if isinstance(actions, Discrete):
        return Task(env_id, observations.shape[0], 1, discrete=True, time_limit=limit)
    if not isinstance(actions, Box) or len(actions.shape) != 1:
        raise InputError(f"{env_id} has actions of the form {actions}. Use a flat Box or a Discrete space.")
    bounds = Bounds(tuple(actions.low.tolist()), tuple(actions.high.tolist()))
    return Task(
        env_id,
        observations.shape[0],
        actions.shape[0],
        action_bounds=bounds if actions.is_bounded() else None,
        time_limit=limit,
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
