"""D4RL's antmaze, built from Gymnasium's ant."""

from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from offbench.tasks.mazes import ANT_GOALS, GOAL_RADIUS, walls
from offbench.tasks.simulators.maze_view import add_goal_marker, view_from_above
from offbench.tasks.simulators.physics import OldPhysics

CELL = 4


class AntMaze(OldPhysics):
    """Pays 1 and ends within 0.5 of `goal`. Falling over ends nothing.

    Before v2, D4RL drew the goal once. Without `redraw_goal` it is drawn only by a reset with a seed.
    """

    metadata = {"render_modes": ["human", "rgb_array", "depth_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, maze: str, redraw_goal: bool = True, **options: Any) -> None:
        self.maze, self.redraw_goal = maze, redraw_goal
        rows, columns = walls(maze).shape
        center = (CELL * (columns - 3) / 2, CELL * (rows - 3) / 2)
        options = view_from_above(center, CELL * max(rows, columns)) | options
        super().__init__("ant.xml", 5, Box(-np.inf, np.inf, (29,), np.float64), **options)
        self._draw_goal()

    def edit(self, spec: Any) -> None:
        spec.option.timestep = 0.02
        floor = next(geom for geom in spec.geoms if geom.name == "floor")
        for row, column in np.argwhere(walls(self.maze)):
            spec.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=(CELL * (column - 1), CELL * (row - 1), 1),
                size=(CELL / 2, CELL / 2, 1),
                conaffinity=1,
                friction=floor.friction,
                margin=floor.margin,
            )
        for geom in spec.geoms:
            geom.solimp[:3] = (0.8, 0.8, 0.01)
        add_goal_marker(spec, (*ANT_GOALS[self.maze], 0), GOAL_RADIUS)
        floor.material, floor.rgba, floor.size = "", (0.15, 0.2, 0.25, 1), (80, 80, 1)
        for actuator in spec.actuators:
            actuator.gear[0] = 30

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Any:
        start = super().reset(seed=seed, options=options)
        if self.redraw_goal or seed is not None:
            self._draw_goal()
        return start

    def reset_model(self) -> np.ndarray:
        position = self.init_qpos + self.np_random.uniform(-0.1, 0.1, self.model.nq)
        self.set_state(position, self.np_random.normal(0, 0.1, self.model.nv))
        return self.state_vector()

    def step(self, action: Any) -> Any:
        self.do_simulation(np.clip(action, -1, 1), self.frame_skip)
        arrived = bool(np.linalg.norm(self.data.qpos[:2] - self.goal) <= GOAL_RADIUS)
        if self.render_mode == "human":
            self.render()
        return self.state_vector(), float(arrived), arrived, False, {"success": arrived}

    def _draw_goal(self) -> None:
        self.goal = ANT_GOALS[self.maze] + self.np_random.uniform(0, 1, 2) + self.np_random.uniform(0, 0.5, 2)
        self.model.site("goal").pos[:2] = self.data.site("goal").xpos[:2] = self.goal
