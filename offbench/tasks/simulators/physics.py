"""Corrections that make today's MuJoCo compute what MuJoCo 2.1 did.

Each undoes one change to MuJoCo. Every supported version has the new masses. For the margins and the
integrator, a small experiment tells whether the installed one has the change.
"""

from functools import cache
from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

RK4_STAGES = (0.5, 0.5, 1.0)
RK4_WEIGHTS = np.array([1, 2, 2, 1]) / 6


def _model(worldbody: str, options: str = "") -> tuple[Any, Any]:
    model = mujoco.MjModel.from_xml_string(
        f"<mujoco><option {options}/><worldbody>{worldbody}</worldbody></mujoco>"
    )
    return model, mujoco.MjData(model)


@cache
def adds_margins() -> bool:
    """MuJoCo 2.1 took the larger of two geoms' margins, and so found no contact across this gap."""
    ball = '<geom size="1" margin="0.1"/>'
    model, data = _model(f'{ball}<body pos="2.15 0 0"><freejoint/>{ball}</body>')
    mujoco.mj_forward(model, data)
    return bool(data.ncon)


@cache
def turns_free_joints_differently() -> bool:
    model, theirs = _model(
        '<body><freejoint/><geom type="box" size="1 2 3"/></body>', 'integrator="RK4" timestep="0.1"'
    )
    ours = mujoco.MjData(model)
    theirs.qvel[3:] = ours.qvel[3:] = (3, -4, 5)
    mujoco.mj_step(model, theirs)
    textbook_rk4(model, ours)
    return not np.allclose(theirs.qpos, ours.qpos, rtol=0, atol=1e-12)


def textbook_rk4(model: Any, data: Any) -> None:
    """One step, with every stage displaced from the starting position."""
    position, velocity, interval = data.qpos.copy(), data.qvel.copy(), model.opt.timestep
    velocities, accelerations = np.empty((2, 4, model.nv))

    def advance(slope: np.ndarray, acceleration: np.ndarray, duration: float) -> None:
        data.qpos[:] = position
        mujoco.mj_integratePos(model, data.qpos, slope, duration)
        data.qvel[:] = velocity + duration * acceleration

    for stage in range(4):
        mujoco.mj_forward(model, data)
        velocities[stage], accelerations[stage], data.qacc_warmstart[:] = data.qvel, data.qacc, data.qacc
        if stage < 3:
            advance(velocities[stage], accelerations[stage], RK4_STAGES[stage] * interval)
    advance(RK4_WEIGHTS @ velocities, RK4_WEIGHTS @ accelerations, interval)
    data.time += interval


def restore_margins(model: Any) -> None:
    """Halving undoes the sum, since all geoms of these models share one margin."""
    if adds_margins():
        model.geom_margin /= 2


def compile_with_old_masses(spec: Any) -> Any:
    """MuJoCo 2.1 weighed a capsule as a cylinder that is half its radius longer at each end."""
    model = spec.compile()
    capsules = [(geom, geom.id) for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE]
    for geom, number in capsules:
        radius, half_length, _ = model.geom_size[number]
        geom.type, geom.alt.type = mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtOrientation.mjORIENTATION_QUAT
        geom.fromto[:] = np.nan
        geom.pos, geom.quat = model.geom_pos[number], model.geom_quat[number]
        geom.size = (radius, half_length + radius / 2, 0)
    twin = spec.compile()
    for name in ("body_mass", "body_inertia", "body_ipos", "body_iquat"):
        getattr(model, name)[:] = getattr(twin, name)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


class OldPhysics(MujocoEnv):
    """A Gymnasium MuJoCo environment with every correction. Subclasses may `edit` the model's source."""

    def edit(self, spec: Any) -> None:
        pass

    def _initialize_simulation(self) -> tuple[Any, Any]:
        spec = mujoco.MjSpec.from_file(self.fullpath)
        self.edit(spec)
        model = compile_with_old_masses(spec)
        restore_margins(model)
        model.vis.global_.offwidth, model.vis.global_.offheight = self.width, self.height
        is_free = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any()
        self._steps_by_hand = is_free and turns_free_joints_differently()
        return model, mujoco.MjData(model)

    def set_state(self, qpos: Any, qvel: Any) -> None:
        position = np.array(qpos, float)
        mujoco.mj_normalizeQuat(self.model, position)  # MuJoCo 2.1 did so in place.
        super().set_state(position, np.asarray(qvel, float))

    def _step_mujoco_simulation(self, ctrl: Any, n_frames: int) -> None:
        self.data.ctrl[:] = ctrl
        if not self._steps_by_hand:
            mujoco.mj_step(self.model, self.data, nstep=n_frames)
            return
        for _ in range(n_frames):
            textbook_rk4(self.model, self.data)
