"""Our environments against steps recorded in the real D4RL. `make fidelity` prints the errors."""

import os
from pathlib import Path

import mujoco
import numpy as np

import offbench

ROBOTS = [f"{robot}-medium-v2" for robot in ("halfcheetah", "hopper", "walker2d", "ant")]
ANT_MAZES = ["antmaze-umaze-v2", "antmaze-medium-play-v2", "antmaze-large-play-v2"]
POINT_MAZES = ["maze2d-umaze-v1", "maze2d-umaze-dense-v1", "maze2d-medium-v1", "maze2d-large-v1"]
FAITHFUL = [*ROBOTS, *ANT_MAZES, *POINT_MAZES, "pen-human-v1"]
DOOR = "door-human-v1"


def recording(public_data, name):
    return dict(np.load(public_data / f"d4rl_oracle/{name}.npz"))


def goal_of(env, name):
    """A writable view."""
    if name.startswith("door"):
        return env.model.body("frame").pos
    return env.model.body("target").quat if name.startswith("pen") else env.goal


def step_errors(public_data, name):
    """For each recorded state, the errors of one step's observation, reward and termination."""
    rows, errors = recording(public_data, name), []
    with offbench.make_env(name) as wrapped:
        env = wrapped.unwrapped
        for row, action in enumerate(rows["action"]):
            is_first = row == 0 or rows["episode"][row] != rows["episode"][row - 1]
            if is_first:
                env.reset(seed=0)
            if name not in ROBOTS:
                goal_of(env, name)[:] = rows["goal"][row]
            # Ant's reward starts from the body positions that the previous step left behind.
            left_behind = env.data.xpos.copy()
            env.set_state(rows["qpos"][row], rows["qvel"][row])
            if name.startswith("ant-") and not is_first:
                env.data.xpos[:] = left_behind
            observation, reward, terminated, *_ = env.step(action)
            gaps = abs(observation - rows["next_observation"][row]).max(), abs(reward - rows["reward"][row])
            errors.append((*gaps, terminated != rows["done"][row]))
    return np.array(errors)


if __name__ == "__main__":
    print(f"MuJoCo {mujoco.__version__}: steps, median and largest error, of rewards, rows over 1e-5")
    for dataset in (*FAITHFUL, DOOR):
        found = step_errors(Path(os.environ["OFFBENCH_PUBLIC_DATA"]), dataset)
        figures = np.median(found[:, 0]), found[:, 0].max(), found[:, 1].max()
        print(
            f"{dataset:24}{len(found):5}", *(f"{each:9.0e}" for each in figures), (found.max(1) > 1e-5).sum()
        )
