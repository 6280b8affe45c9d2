"""How the mazes look when they are drawn. None of it touches the physics."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np


def view_from_above(center: Iterable[float], side: float) -> dict[str, Any]:
    """The options of a MujocoEnv whose free camera shows a whole maze."""
    camera = {"lookat": np.array([*center, 0.0]), "distance": 1.3 * side, "elevation": -90, "azimuth": 90}
    return {"default_camera_config": camera, "camera_id": -1}


def add_goal_marker(spec: Any, position: tuple[float, ...], radius: float) -> None:
    disc = mujoco.mjtGeom.mjGEOM_CYLINDER
    spec.worldbody.add_site(name="goal", type=disc, pos=position, size=(radius, 0.02, 0), rgba=(1, 0.2, 0, 1))
