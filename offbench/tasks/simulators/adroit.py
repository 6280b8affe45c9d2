"""Gymnasium-Robotics' Adroit hand, with D4RL's rewards and termination.

Some releases of that package have the wrong sign on the reach term, so the rewards are computed here.
"""

from typing import Any

import mujoco
import numpy as np
from gymnasium_robotics.envs.adroit_hand import adroit_door, adroit_hammer, adroit_pen, adroit_relocate
from numpy.linalg import norm

from offbench.tasks.simulators.physics import restore_margins
from offbench.tasks.termination import pen


class _Adroit:
    model: Any
    data: Any

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        restore_margins(self.model)
        for newer_collisions in ("mjDSBL_NATIVECCD", "mjDSBL_MULTICCD"):
            self.model.opt.disableflags |= int(getattr(mujoco.mjtDisableBit, newer_collisions, 0))

    def step(self, action: Any) -> Any:
        observation, reward, _, truncated, info = super().step(action)  # type: ignore[misc]
        return (
            observation,
            float(self.reward(observation, reward)),
            self.has_failed(observation),
            truncated,
            info,
        )

    def reward(self, observation: np.ndarray, theirs: float) -> Any:
        return theirs

    def has_failed(self, observation: np.ndarray) -> bool:
        return False

    def site(self, name: str) -> np.ndarray:
        return np.asarray(self.data.site(name).xpos)


class Pen(_Adroit, adroit_pen.AdroitHandPenEnv):
    def has_failed(self, observation: np.ndarray) -> bool:
        return bool(pen(observation))


class Door(_Adroit, adroit_door.AdroitHandDoorEnv):
    def reward(self, observation: np.ndarray, theirs: float) -> Any:
        angle, reach = observation[28], norm(observation[35:38])
        bonus = 2 * (angle > 0.2) + 8 * (angle > 1.0) + 10 * (angle > 1.35)
        return bonus - 0.1 * reach - 0.1 * (angle - 1.57) ** 2 - 1e-5 * np.square(self.data.qvel).sum()


class Hammer(_Adroit, adroit_hammer.AdroitHandHammerEnv):
    def reward(self, observation: np.ndarray, theirs: float) -> Any:
        hammer, head, nail = self.data.body("Object").xpos, self.site("tool"), self.site("S_target")
        left = norm(nail - self.site("nail_goal"))
        bonus = 2 * (min(hammer[2], head[2]) > 0.04) + 25 * (left < 0.02) + 75 * (left < 0.01)
        cost = 0.1 * norm(self.site("S_grasp") - hammer) + norm(head - nail) + 10 * left
        return bonus - cost - 0.01 * norm(self.data.qvel)


class Relocate(_Adroit, adroit_relocate.AdroitHandRelocateEnv):
    def reward(self, observation: np.ndarray, theirs: float) -> Any:
        reach, palm_to_target, left = norm(observation[-9:].reshape(3, 3), axis=1)
        lifted = self.data.body("Object").xpos[2] > 0.04
        return (
            10 * (left < 0.1) + 20 * (left < 0.05) + lifted * (1 - (palm_to_target + left) / 2) - 0.1 * reach
        )
