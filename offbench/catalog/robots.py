"""Built-in MuJoCo datasets, played by snapshots of offbench's own SAC. They are not D4RL's."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache, partial
from importlib.resources import files
from typing import Any

import gymnasium
import numpy as np
import safetensors.numpy

from offbench.catalog import generated
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.executors.cores import usable_cores
from offbench.executors.pool import WorkerPool
from offbench.seeding import keyed_generator
from offbench.tasks.environments import make_task_env
from offbench.tasks.known import KNOWN_TASKS
from offbench.tasks.task import Task

ROWS = 200_000
ROBOTS = {"halfcheetah": "HalfCheetah-v5", "hopper": "Hopper-v5", "walker2d": "Walker2d-v5"}
SNAPSHOTS = {"random": (0,), "medium": (4,), "mixed": (0, 1, 2, 3, 4)}
"""Which of a robot's five play each kind of dataset, in equal shares. The first is untrained."""
RECIPES = {f"local/{robot}-{kind}-v0": (robot, kind) for robot in ROBOTS for kind in SNAPSHOTS}
ENV_IDS = {name: ROBOTS[robot] for name, (robot, _) in RECIPES.items()}

LAYERS, LOG_STD_RANGE = 3, (-5, 2)
ACTION_GRID = 2**12
"""Rounding hides the last bits, in which processors differ and which a robot's steps would amplify."""

Weights = Mapping[str, np.ndarray]
"""`0.weight`, `0.bias` and so on, of one snapshot, in float64."""

is_local = generated.is_local


def task(name: str) -> Task:
    return KNOWN_TASKS[ENV_IDS[name]]


def load(name: str, options: ReadOptions) -> Dataset:
    return generated.load_cached(name, options, partial(play, name))


def play(name: str) -> Dataset:
    robot, kind = RECIPES[name]
    rows: list[generated.Row] = []
    with _episode_map(KNOWN_TASKS[ROBOTS[robot]]) as play_each:
        for snapshot in SNAPSHOTS[kind]:
            episodes = play_each(
                partial(_episode_of, robot, snapshot, f"{name}/{snapshot}"), itertools.count()
            )
            rows += itertools.islice(itertools.chain.from_iterable(episodes), ROWS // len(SNAPSHOTS[kind]))
            *last, terminal, _ = rows.pop()
            rows.append((*last, terminal, not terminal))
    return generated.as_dataset(rows, name)


@contextmanager
def _episode_map(task: Task) -> Iterator[Callable[..., Iterator[Any]]]:
    """Like `map`, for a function that also takes an environment. No episode depends on another."""
    if (cores := usable_cores()) > 1:
        with closing(WorkerPool(cores, partial(make_task_env, task))) as pool:
            yield pool.map_ahead
    else:
        with make_task_env(task) as env:
            yield lambda job, numbers: map(partial(job, env), numbers)


def _episode_of(
    robot: str, snapshot: int, stream: str, env: gymnasium.Env, number: int
) -> list[generated.Row]:
    return list(episode(env, _weights(robot, snapshot), stream, number))


@cache
def _weights(robot: str, snapshot: int) -> Weights:
    stacked = safetensors.numpy.load((files(__package__) / "policies" / f"{robot}.safetensors").read_bytes())
    return {key: each[snapshot].astype(np.float64) for key, each in stacked.items()}


def episode(env: gymnasium.Env, weights: Weights, stream: str, number: int) -> Iterator[generated.Row]:
    return generated.episode(env, partial(sample_action, weights), keyed_generator(0, stream, number))


def sample_action(weights: Weights, observation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`SquashedGaussianActor.sample` in NumPy, since reading data never loads torch."""
    x = observation
    for layer in range(LAYERS):
        x = (np.maximum(x, 0) if layer else x) @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
    mean, log_std = x.reshape(2, -1)
    action = np.tanh(mean + np.exp(log_std.clip(*LOG_STD_RANGE)) * rng.standard_normal(len(mean)))
    return (np.rint(action * ACTION_GRID) / ACTION_GRID).astype(np.float32)
