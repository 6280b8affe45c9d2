"""D4RL's maze2d: a point mass that is paid for every step near the goal."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from offbench.tasks.mazes import GOAL_RADIUS, POINT_GOALS, walls
from offbench.tasks.simulators.maze_view import add_goal_marker, view_from_above
from offbench.tasks.simulators.physics import OldPhysics

TOP_SPEED = 5


class Maze2d(OldPhysics):
    metadata = {"render_modes": ["human", "rgb_array", "depth_array"], "render_fps": 100}  # noqa: RUF012

    def __init__(self, maze: str, dense: bool = False, **options: Any) -> None:
        self.walls, self.dense, self.goal = walls(maze), dense, np.array(POINT_GOALS[maze], float)
        source = str(Path(__file__).with_name("point.xml"))
        center = (np.array(self.walls.shape) + 1) / 2
        options = view_from_above(center, max(self.walls.shape)) | options
        super().__init__(source, 1, Box(-np.inf, np.inf, (4,), np.float64), **options)
        # MuJoCo 2.1 averaged the inverse mass over all three axes, of which the point moves along two.
        self.model.body_invweight0[1, 0] = 2 / 3 / self.model.body_mass[1]

    def edit(self, spec: Any) -> None:
        add_goal_marker(spec, (*(self.goal + spec.body("point").pos[:2]), -0.2), GOAL_RADIUS)
        for row, column in np.argwhere(self.walls):
            spec.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=(row + 1, column + 1, 0),
                size=(0.5, 0.5, 0.2),
                condim=1,
                margin=0.002,
            )

    def reset_model(self) -> np.ndarray:
        cell = self.np_random.choice(np.argwhere(~self.walls))
        self.set_state(cell + self.np_random.uniform(-0.1, 0.1, 2), self.np_random.normal(0, 0.1, 2))
        return self.state_vector()

    def step(self, action: Any) -> Any:
        self.data.qvel[:] = self.data.qvel.clip(-TOP_SPEED, TOP_SPEED)
        self.do_simulation(np.clip(action, -1, 1), self.frame_skip)
        distance = float(np.linalg.norm(self.data.qpos - self.goal))
        reward = np.exp(-distance) if self.dense else distance <= GOAL_RADIUS
        if self.render_mode == "human":
            self.render()
        return self.state_vector(), float(reward), False, False, {"success": distance <= GOAL_RADIUS}
