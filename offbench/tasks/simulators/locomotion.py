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
        return super().step(np.minimum(np.maximum(action, -1), 1))


class _Planar(_Clipped):
    """Gymnasium's own numbers, by fewer of NumPy's calls. Those took half as long as the physics."""

    _ctrl_cost_weight: float
    _exclude_current_positions_from_observation: bool
    top_speed: float | None = 10

    def control_cost(self, action: np.ndarray) -> Any:
        return self._ctrl_cost_weight * np.add.reduce(action * action)

    def _get_obs(self) -> np.ndarray:
        data, limit = self.data, self.top_speed
        velocity = np.minimum(np.maximum(data.qvel, -limit), limit) if limit else data.qvel
        return np.concatenate((data.qpos[int(self._exclude_current_positions_from_observation) :], velocity))


class HalfCheetah(_Planar, half_cheetah_v4.HalfCheetahEnv):
    top_speed = None


class Hopper(_Planar, hopper_v4.HopperEnv):
    @property
    def is_healthy(self) -> bool:
        _, z, angle, *others = self.data.qpos.tolist() + self.data.qvel.tolist()
        (low, high), z_range, angles = (
            self._healthy_state_range,
            self._healthy_z_range,
            self._healthy_angle_range,
        )
        is_upright = z_range[0] < z < z_range[1] and angles[0] < angle < angles[1]
        return is_upright and all(low < each < high for each in (angle, *others))


class Walker2d(_Planar, walker2d_v4.Walker2dEnv):
    pass


class Ant(_Clipped, ant_v4.AntEnv):
    """Its contact forces are columns of zeros that cost nothing, as they were on MuJoCo 2."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.observation_space = Box(-np.inf, np.inf, self._get_obs().shape, np.float64)

    def _get_obs(self) -> np.ndarray:
        return np.r_[super()._get_obs(), np.zeros(CONTACT_COLUMNS)]
