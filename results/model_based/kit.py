"""OfflineRL-Kit's own MOPO script, on the file and with the settings of the run `mopo-100k`.

The script wants Gym and D4RL, which need MuJoCo 2.1. Stand-ins give it offbench's copy of the environment.
"""

import argparse
import os
import runpy
import sys
import time
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock

import pandas as pd

import offbench
from results.model_based.datasets import RECIPES, dataset_file
from results.model_based.run import CHEETAH, HERE, OUT, SHORT_FIT

RANDOM_RETURN, EXPERT_RETURN = -280.178953, 12135.0
FLAGS = "--task halfcheetah-random-v2 --seed 0 --rollout-length 5 --penalty-coef 0.5"
FLAGS += f" --rollout-batch-size {SHORT_FIT['rollouts']} --epoch 10 --step-per-epoch 10000"
STAND_INS = ("gym", "gym.envs", "gym.envs.mujoco", "gym.spaces", "d4rl", "torch.utils.tensorboard")


class GymEnv:
    """Gym's old interface. The script asks for a score once an epoch, and again for its deviation."""

    def __init__(self, _task: str) -> None:
        self.env, self.scores = offbench.make_env(RECIPES[CHEETAH][0]), []
        self.observation_space, self.action_space = self.env.observation_space, self.env.action_space

    def seed(self, seed: int) -> None:
        self.env.reset(seed=seed)

    def reset(self):
        return self.env.reset()[0]

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated or truncated, info

    def get_normalized_score(self, episode_return: float) -> float:
        score = (episode_return - RANDOM_RETURN) / (EXPERT_RETURN - RANDOM_RETURN)
        self.scores.append({"score": 100 * score, "seconds": time.process_time() - began})
        curve = pd.DataFrame(self.scores[::2])
        curve.insert(0, "step", 10_000 * (curve.index + 1))
        curve.to_csv(HERE / "curves" / "mopo-100k-kit.csv", index=False, float_format="%.4g")
        return score


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path, help="The folder of halfcheetah_online_0.npz and the others.")
    parser.add_argument("kit", type=Path, help="A checkout of OfflineRL-Kit.")
    arguments = parser.parse_args()
    kit, data = arguments.kit.resolve(), offbench.load_dataset(dataset_file(CHEETAH, arguments.policies))
    columns = {key: getattr(data, key) for key in ("observations", "actions", "next_observations", "rewards")}
    sys.modules |= {name: MagicMock(make=GymEnv) for name in STAND_INS}
    sys.path.insert(0, str(kit))
    import_module("offlinerlkit.utils.load_dataset").qlearning_dataset = lambda _env: (
        columns | {"terminals": data.terminated}
    )
    dynamics = import_module("offlinerlkit.dynamics").EnsembleDynamics
    dynamics.train = partialmethod(dynamics.train, max_epochs=SHORT_FIT["dynamics.max_epochs"])
    OUT.mkdir(parents=True, exist_ok=True)
    os.chdir(OUT)
    sys.argv[1:], began = FLAGS.split(), time.process_time()
    runpy.run_path(str(kit / "run_example" / "run_mopo.py"), run_name="__main__")
