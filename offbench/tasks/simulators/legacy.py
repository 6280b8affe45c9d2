"""Environments of the old `gym` package, D4RL's own among them, behind Gymnasium's interface."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from offbench.errors import InputError
from offbench.tasks.simulators.own_randomness import OwnRandomness

# Importing d4rl stops at its first family that fails, such as Adroit without mjrl, so each is tried apart.
D4RL_FAMILIES = ("gym_mujoco", "pointmaze", "locomotion", "hand_manipulation_suite", "kitchen")


class LegacyEnv(gymnasium.Env):
    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space, self.action_space = _space(env.observation_space), _space(env.action_space)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Any:
        super().reset(seed=seed)
        if seed is not None:
            self._seed(seed)
        with redirect_stdout(io.StringIO()):  # Antmaze prints every goal that it draws.
            return self.env.reset(), {}

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        truncated = bool(info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not truncated, truncated, info

    def close(self) -> None:
        self.env.close()

    def _seed(self, seed: int) -> None:
        """D4RL's wrappers swallow `seed`, and its antmaze ignores it, so every layer gets a generator too."""
        with warnings.catch_warnings(action="ignore"):
            self.env.seed(seed)
        for layer in _layers(self.env):
            with suppress(AttributeError):  # A wrapper's may be read-only.
                layer.np_random = importlib.import_module("gym.utils.seeding").np_random(seed)[0]


def make_legacy(name: str, time_limit: int | None) -> tuple[gymnasium.Env, int | None]:
    """The environment and its time limit, which is the registered one unless another is given."""
    # D4RL prints as it imports and builds, and standard output is for results.
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        gym, problems = _import_gym(), []
        if not _is_registered(gym, name):
            problems = _import_d4rl()
        if not _is_registered(gym, name):
            raise InputError(
                f"The legacy gym has no environment {name!r}{''.join(problems[:1])}. Install d4rl and "
                "mujoco-py as docs/environments.md says, or check the name."
            )
        env = gym.make(name)
    time_limit = time_limit or gym.spec(name).max_episode_steps
    if isinstance(env, gym.wrappers.TimeLimit):
        env = env.env
    adapted = OwnRandomness(LegacyEnv(env))
    return (gymnasium.wrappers.TimeLimit(adapted, time_limit) if time_limit else adapted), time_limit


def _import_gym() -> Any:
    remedy = "Run: pip install 'gym<0.25'. docs/environments.md has the rest."
    try:
        gym = importlib.import_module("gym")
    except ImportError:
        raise InputError(f"The legacy back end needs the old gym package. {remedy}") from None
    if tuple(map(int, gym.__version__.split(".")[:2])) >= (0, 26):
        raise InputError(
            f"The legacy back end needs gym's old interface, and {gym.__version__} has the new. {remedy}"
        )
    return gym


def _import_d4rl() -> list[str]:
    os.environ.setdefault("D4RL_SUPPRESS_IMPORT_ERROR", "1")
    problems = []
    for family in D4RL_FAMILIES:
        try:
            importlib.import_module(f"d4rl.{family}")
        except Exception as error:  # mujoco-py raises a bare Exception when MuJoCo is missing.
            problems.append(f" (d4rl.{family} did not import: {' '.join(str(error).split())[:200]})")
    return problems


def _is_registered(gym: Any, name: str) -> bool:
    """By exact id, since gym.make would import the module in "module:Env-v0"."""
    registry = gym.envs.registry
    return any(
        spec.id == name for spec in (registry.values() if isinstance(registry, dict) else registry.all())
    )


def _layers(env: Any) -> Iterator[Any]:
    while env is not None:
        yield env
        env = vars(env).get("env") or vars(env).get("_wrapped_env")


def _space(space: Any) -> spaces.Space:
    kind = type(space).__name__
    if kind == "Box":
        return spaces.Box(np.array(space.low), np.array(space.high), dtype=space.dtype.type)
    if kind == "Discrete":
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if kind == "Dict":
        return spaces.Dict({key: _space(part) for key, part in space.spaces.items()})
    raise InputError(
        f"The legacy space {space} is not supported. Use an environment with Box or Discrete spaces."
    )
