"""Environments that a worker can import."""

import os
import signal
import time
from pathlib import Path

from gymnasium.envs.classic_control import PendulumEnv

PRIZE = 0.0


class Witness(PendulumEnv):
    """Each reset leaves its process's id in a file. A file named `orders` makes a worker misbehave."""

    def reset(self, **options):
        with Path("resets").open("a") as resets:
            print(os.getpid(), file=resets)
        if Path("orders").exists():
            order, after, trainer = Path("orders").read_text().split()
            if os.getpid() != int(trainer) and len(players()) > int(after):
                time.sleep(0.5)  # Training gets well ahead of this evaluation.
                os.kill(int(trainer) if order == "kill-trainer" else os.getpid(), signal.SIGKILL)
                time.sleep(60)
        return super().reset(**options)


class Prized(PendulumEnv):
    """Its prize is out of the reach of any one episode's check."""

    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, reward + (PRIZE if reward > 0 else 0), *rest


class Counting(PendulumEnv):
    """A reset does not wholly reset it."""

    resets = 0

    def reset(self, **options):
        self.resets += 1
        self.g = 10.0 + self.resets
        return super().reset(**options)


def players():
    return [int(line) for line in Path("resets").read_text().split()]
