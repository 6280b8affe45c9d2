"""Environments, by registered id only."""

import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete, Tuple

from offbench.errors import InputError, unknown_name
from offbench.tasks.delay import Delayed
from offbench.tasks.drawing import drawable
from offbench.tasks.history import TaskWithHistory, WithHistory
from offbench.tasks.layout import leaves
from offbench.tasks.simulators import registry
from offbench.tasks.simulators.legacy import make_legacy
from offbench.tasks.simulators.ogbench import build_tidily
from offbench.tasks.task import LEGACY, Bounds, Task

# By the start of an entry point, the packages beside Gymnasium that decide what a return means.
SIMULATORS = {
    "gymnasium.envs.mujoco": ("mujoco",),
    "gymnasium_robotics": ("mujoco", "gymnasium-robotics"),
    "offbench.tasks.simulators.adroit": ("mujoco", "gymnasium-robotics"),
    "offbench": ("mujoco",),
    "ogbench": ("mujoco", "ogbench"),
}


def make_task_env(task: Task, render_mode: str | None = None) -> gymnasium.Env:
    if task.no_score:
        raise InputError(task.no_score)
    env = _make(task.env_id, task.time_limit, task.env_kwargs, render_mode)[0]
    if isinstance(task, TaskWithHistory):
        return WithHistory(env, task)
    return Delayed(env, task) if task.delay else env


def make_registered(env_id: str, render_mode: str | None = None) -> gymnasium.Env:
    return _make(env_id, None, {}, render_mode)[0]


def with_registration(task: Task | None, call: Callable[[], Any]) -> Callable[[], Any]:
    """`call` for another process, which would not know an environment that the user registered in this."""
    return partial(_register_and_call, gymnasium.registry.get(task.env_id) if task else None, call)


def _register_and_call(spec: EnvSpec | None, call: Callable[[], Any]) -> Any:
    if spec is not None:
        gymnasium.registry[spec.id] = spec
    return call()


def inspect_task(env_id: str) -> Task:
    """The Task of any registered environment, read from its spaces."""
    env, time_limit = _make(env_id, None, {})
    with closing(env):
        return _describe(env, env_id, time_limit)


def check_playable(task: Task) -> None:
    with make_task_env(task) as env:
        found = _describe(env, task.env_id, task.time_limit)
    if any(
        getattr(found, name) != getattr(task, name)
        for name in ("observation_dim", "action_dim", "discrete", "observation_layout")
    ):
        raise InputError(
            f"The installed {task.env_id} has other observations or actions than the data. Give --env."
        )
    if task.time_limit is None:
        raise InputError(
            f"{task.env_id} has no time limit, so an episode might never end. "
            "Register it with max_episode_steps."
        )


def simulator_versions(task: Task) -> dict[str, str]:
    if task.env_id.startswith(LEGACY):
        packages: tuple[str, ...] = ("gym", "d4rl", "mujoco-py", "free-mujoco-py")
    else:
        source = str(gymnasium.registry[task.env_id].entry_point)
        packages = (
            "gymnasium",
            *next((names for start, names in SIMULATORS.items() if source.startswith(start)), ()),
        )
    versions = {}
    for package in packages:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def _make(
    env_id: str, time_limit: int | None, options: Mapping[str, Any], render_mode: str | None = None
) -> tuple[gymnasium.Env, int | None]:
    """The environment, and its time limit."""
    try:
        if env_id.startswith(LEGACY):
            if render_mode:
                raise InputError("The legacy back end is not drawn. Use offbench's own environment.")
            return make_legacy(env_id.removeprefix(LEGACY), time_limit)
        registry.prepare(env_id)
        # gymnasium.make would import the module in "module:Env-v0", and an id can come from a file.
        if env_id not in gymnasium.registry:
            remedy = "Give a registered Gymnasium id, or a name from `offbench list datasets`."
            raise unknown_name("environment", env_id, gymnasium.registry, remedy)
        spec = gymnasium.registry[env_id]
        if render_mode:
            _check_render_mode(spec, render_mode)
            options = {**options, "render_mode": render_mode}

        def make() -> gymnasium.Env:
            return gymnasium.make(spec, max_episode_steps=time_limit, **options)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(is out of date|precision lowered|settotalmass|DISPLAY)")
            env = build_tidily(make) if str(spec.entry_point).startswith("ogbench.") else make()
        return drawable(env) if render_mode else env, time_limit or spec.max_episode_steps
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{env_id} cannot be built here: {error!r}. Check its simulator's installation."
        ) from error


def _check_render_mode(spec: EnvSpec, mode: str) -> None:
    """Gymnasium would only warn. Some entry points are functions, so an instance is asked."""
    with _make(spec.id, None, {})[0] as env:
        modes = list(env.metadata.get("render_modes") or ())
    # Gymnasium makes a window, or a list of frames, out of single frames.
    if mode.removesuffix("_list") not in modes and not (mode == "human" and "rgb_array" in modes):
        remedy = f"Choose from: {', '.join(modes)}." if modes else "It declares no way to be drawn."
        raise InputError(f"{spec.id} has no render mode {mode!r}. {remedy}")


def _describe(env: gymnasium.Env, env_id: str, time_limit: int | None) -> Task:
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
        time_limit=time_limit,
        observation_layout=None if "" in parts else widths,
    )
