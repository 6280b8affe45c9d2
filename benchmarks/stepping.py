"""An evaluation on one core, over the time that MuJoCo itself takes within it."""

import time
from contextlib import closing
from tempfile import TemporaryDirectory
from unittest.mock import patch

import mujoco
import pandas as pd

import offbench
from offbench.catalog.lookup import find_task
from offbench.evaluation.evaluator import Evaluator
from offbench.policies.runner import ModuleRunner

ROBOTS, EPISODES = ("halfcheetah", "hopper", "walker2d"), 10


def over_physics(rounds: int) -> pd.DataFrame:
    """The policy has the default two layers of 256, and clones a built-in dataset for long enough to walk."""
    lines = []
    for robot in ROBOTS:
        with TemporaryDirectory() as out:
            options = {"steps": 3000, "eval_episodes": 0, "progress": False}
            (run,) = offbench.train("bc", f"local/{robot}-medium-v0", out=out, **options)
            runner = ModuleRunner(offbench.load_policy(run.path).module)
        with closing(Evaluator(find_task(f"{robot}-medium-v2"), [0], EPISODES)) as evaluator:
            evaluator.play(runner, [0])
            lines += [{"robot": robot} | _timed(evaluator, runner) for _ in range(rounds)]
    return pd.DataFrame(lines).groupby("robot").median().reset_index()


def _timed(evaluator: Evaluator, runner: ModuleRunner) -> dict[str, float]:
    physics, mj_step = 0.0, mujoco.mj_step

    def timed_step(*arguments: object, **options: object) -> None:
        nonlocal physics
        began = time.perf_counter()
        mj_step(*arguments, **options)
        physics += time.perf_counter() - began

    with patch.object(mujoco, "mj_step", timed_step):
        began = time.perf_counter()
        episodes = evaluator.play(runner, [0])[0]
        whole = time.perf_counter() - began
    steps = sum(episode.length for episode in episodes)
    return {"step_us": 1e6 * whole / steps, "mujoco_us": 1e6 * physics / steps, "ratio": whole / physics}
