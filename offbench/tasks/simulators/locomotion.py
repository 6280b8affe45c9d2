"""D4RL's robots: Gymnasium's v4 ones, with the old physics and clipped actions."""

from typing import Any

import numpy as np
from gymnasium.envs.mujoco import ant_v4, half_cheetah_v4, hopper_v4, walker2d_v4
from gymnasium.spaces import Box

from offbench.tasks.simulators.physics import OldPhysics

CONTACT_COLUMNS = 84


class _Clipped(OldPhysics):
    def step(self, action: Any) -> Any:
        """Stock robots charge their control cost on the unclipped action."""
        return super().step(np.clip(action, -1, 1))


class HalfCheetah(_Clipped, half_cheetah_v4.HalfCheetahEnv):
    pass


class Hopper(_Clipped, hopper_v4.HopperEnv):
    pass


class Walker2d(_Clipped, walker2d_v4.Walker2dEnv):
    pass


class Ant(_Clipped, ant_v4.AntEnv):
    """Its contact forces are columns of zeros that cost nothing, as they were on MuJoCo 2."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.observation_space = Box(-np.inf, np.inf, self._get_obs().shape, np.float64)

    def _get_obs(self) -> np.ndarray:
        return np.r_[super()._get_obs(), np.zeros(CONTACT_COLUMNS)]
