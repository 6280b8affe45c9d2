"""A built-in dataset that needs no download: Pendulum under controllers from random to near-optimal."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.formats.native import FORMAT_VERSION, write_native
from offbench.data.options import ReadOptions
from offbench.data.reading import read_dataset
from offbench.errors import InputError
from offbench.files import cache_folder
from offbench.seeding import keyed_generator
from offbench.tasks.environments import make_task_env
from offbench.tasks.known import PENDULUM
from offbench.tasks.task import Task

log = logging.getLogger(__name__)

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


def play(episodes: int, random_shares: tuple[float, ...] = RANDOM_SHARES) -> Dataset:
    rows = []
    with make_task_env(PENDULUM) as env:
        for episode in range(episodes):
            rng = keyed_generator(0, NAME, episode)
            random_share = random_shares[episode % len(random_shares)]
            observation, _ = env.reset(seed=int(rng.integers(2**31)))
            timed_out = False
            while not timed_out:
                torque = rng.uniform(-2, 2) if rng.random() < random_share else swing_up(observation)
                action = np.array([min(max(torque, -2), 2)], np.float32)
                following, reward, terminal, timed_out, _ = env.step(action)
                rows.append((observation, action, reward, following, terminal, timed_out))
                observation = following
    keys = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
    return assemble(dict(zip(keys, zip(*rows, strict=True), strict=True)), NAME)


def cached_path(name: str) -> Path:
    return cache_folder() / f"datasets-{FORMAT_VERSION}" / f"{name}.hdf5"


def is_local(name: str) -> bool:
    return cached_path(name).exists()


def load(name: str, options: ReadOptions) -> Dataset:
    try:
        read_dataset(cached_path(name))
    except InputError:  # Absent or damaged.
        log.info("Generating %s", name)
        write_native(play(EPISODES), cached_path(name))
    return read_dataset(cached_path(name), options)


if __name__ == "__main__":
    for share in (1.0, 0.0):
        returns = play(2000, (share,)).episode_returns
        print(f"random share {share}: {returns.mean():.1f} ± {returns.std() / len(returns) ** 0.5:.1f}")
