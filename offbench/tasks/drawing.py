"""What a MuJoCo environment needs in order to be drawn: an OpenGL that works, and a context of its own."""

import importlib
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import gymnasium

from offbench.errors import InputError

WINDOWED = "glfw"
BACKENDS = (WINDOWED, "egl", "osmesa")
TRIAL_SECONDS = 60
TRIAL = """
import mujoco
mujoco.Renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8).render()
"""


def drawable(env: gymnasium.Env) -> gymnasium.Env:
    """An environment that was made with a render mode, ready to be drawn. Only MuJoCo's need anything."""
    if not type(getattr(env.unwrapped, "model", None)).__module__.startswith("mujoco."):
        return env
    _select_backend(needs_window=env.render_mode == "human")
    is_offscreen = env.render_mode != "human" and hasattr(env.unwrapped, "mujoco_renderer")
    return _Offscreen(env) if is_offscreen else env


class _Offscreen(gymnasium.Wrapper):
    """Gymnasium draws into whichever context is current, so a second environment would blacken the first.

    Its later versions also let a robot run out of the picture, unless they are told to follow it.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        robot: Any = env.unwrapped
        self._renderer = robot.mujoco_renderer
        cameras = [robot.model.camera(number).name for number in range(robot.model.ncam)]
        if "track" in cameras and robot.camera_id is None and robot.camera_name is None:
            self._renderer.camera_id = cameras.index("track")

    def render(self) -> Any:
        if self._renderer.viewer:
            self._renderer.viewer.make_context_current()
        return self.env.render()

    def close(self) -> None:
        if viewer := self._renderer.viewer:
            viewer.make_context_current()
            viewer.con.free()  # Left to the garbage collector, it would free another context's buffers.
            self._renderer.viewer = None
        self.env.close()


def _select_backend(needs_window: bool) -> None:
    """Make MuJoCo use the first that works, or else the one that the user has named in `MUJOCO_GL`."""
    named = os.environ.get("MUJOCO_GL")
    if needs_window:
        if not _can_draw(WINDOWED):
            raise InputError("MuJoCo cannot open a window here. Use a display, or render_mode='rgb_array'.")
        return
    backend = next(filter(_can_draw, [named] if named else BACKENDS), None)
    if backend is None:
        cause = (
            f"MuJoCo cannot draw with MUJOCO_GL={named}. Unset it, or" if named else "MuJoCo finds no OpenGL:"
        )
        raise InputError(
            f"{cause} install EGL or OSMesa, which need no display. On Debian and Ubuntu, run: "
            "apt install libegl1 libgl1-mesa-dri libosmesa6"
        )
    os.environ["MUJOCO_GL"] = backend
    # Gymnasium reads that variable when it first draws, but MuJoCo's own renderer read it on import.
    renderer = importlib.import_module("mujoco.renderer").Renderer
    importlib.reload(sys.modules[renderer.__module__].gl_context)


@cache
def _can_draw(backend: str) -> bool:
    """In a process of its own, since a missing driver can abort one, and a dead display can hang it."""
    with suppress(subprocess.TimeoutExpired):
        trial = subprocess.run(
            [sys.executable, "-P", "-c", TRIAL],
            env=os.environ | {"MUJOCO_GL": backend},
            capture_output=True,
            timeout=TRIAL_SECONDS,
        )
        return trial.returncode == 0
    return False
