"""A built-in dataset that needs no download: Pendulum under controllers from random to near-optimal."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from offbench.catalog import generated
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.seeding import keyed_generator
from offbench.tasks.environments import make_task_env
from offbench.tasks.known import PENDULUM
from offbench.tasks.task import Task

NAME = "local/pendulum-mixed-v0"
EPISODES = 250
RANDOM_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
"""Episodes take turns among these: how often a uniform random torque replaces the controller's."""

# The mean returns of play(2000, [1.0]) and play(2000, [0.0]): `make references` measures them.
REFERENCE_RETURNS = (-1228.8, -151.0)
ENV_IDS = {NAME: PENDULUM.env_id}


def task(name: str = NAME) -> Task:
    return replace(PENDULUM, reference_returns=REFERENCE_RETURNS)


def swing_up(observation: np.ndarray) -> float:
    """Pump energy until the pole can reach the top, then balance it."""
    cos, sin, velocity = observation.tolist()
    if cos > 0.85:
        return -10 * math.atan2(sin, cos) - 2 * velocity
    missing_energy = 15 * (1 - cos) - velocity**2 / 2
    return 2 * missing_energy * math.copysign(1, velocity)


def torque(random_share: float, observation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    wanted = rng.uniform(-2, 2) if rng.random() < random_share else swing_up(observation)
    return np.array([min(max(wanted, -2), 2)], np.float32)


def play(episodes: int, random_shares: tuple[float, ...] = RANDOM_SHARES) -> Dataset:
    rows: list[generated.Row] = []
    with make_task_env(PENDULUM) as env:
        for number in range(episodes):
            act = partial(torque, random_shares[number % len(random_shares)])
            rows += generated.episode(env, act, keyed_generator(0, NAME, number))
    return generated.as_dataset(rows, NAME)


is_local = generated.is_local


def load(name: str, options: ReadOptions) -> Dataset:
    return generated.load_cached(name, options, lambda: play(EPISODES))


if __name__ == "__main__":
    for share in (1.0, 0.0):
        returns = play(2000, (share,)).episode_returns
        print(f"random share {share}: {returns.mean():.1f} ± {returns.std() / len(returns) ** 0.5:.1f}")
