"""Built-in MuJoCo datasets, played by snapshots of offbench's own SAC. They are not D4RL's."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.resources import files

import numpy as np
import safetensors.numpy

from offbench.catalog import generated
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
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
"""`0.weight`, `0.bias` and so on, of one snapshot."""

is_local = generated.is_local


def task(name: str) -> Task:
    return KNOWN_TASKS[ENV_IDS[name]]


def load(name: str, options: ReadOptions) -> Dataset:
    return generated.load_cached(name, options, partial(play, name))


def play(name: str) -> Dataset:
    robot, kind = RECIPES[name]
    stacked = safetensors.numpy.load((files(__package__) / "policies" / f"{robot}.safetensors").read_bytes())
    rows: list[generated.Row] = []
    for snapshot in SNAPSHOTS[kind]:
        weights = {key: each[snapshot] for key, each in stacked.items()}
        rows += itertools.islice(steps(robot, weights, f"{name}/{snapshot}"), ROWS // len(SNAPSHOTS[kind]))
        *last, terminal, _ = rows.pop()
        rows.append((*last, terminal, not terminal))
    return generated.as_dataset(rows, name)


def steps(robot: str, weights: Weights, stream: str) -> Iterator[generated.Row]:
    """Episode after episode."""
    act = partial(sample_action, {key: each.astype(np.float64) for key, each in weights.items()})
    with make_task_env(KNOWN_TASKS[ROBOTS[robot]]) as env:
        for number in itertools.count():
            yield from generated.episode(env, act, keyed_generator(0, stream, number))


def sample_action(weights: Weights, observation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`SquashedGaussianActor.sample` in NumPy, since reading data never loads torch."""
    x = observation
    for layer in range(LAYERS):
        x = (np.maximum(x, 0) if layer else x) @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
    mean, log_std = x.reshape(2, -1)
    action = np.tanh(mean + np.exp(log_std.clip(*LOG_STD_RANGE)) * rng.standard_normal(len(mean)))
    return (np.rint(action * ACTION_GRID) / ACTION_GRID).astype(np.float32)
