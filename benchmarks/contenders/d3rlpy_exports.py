"""Train a d3rlpy policy briefly, export it, and score it by d3rlpy's evaluation from the given starts."""

import json
import sys
from functools import partial
from pathlib import Path

import d3rlpy
import gymnasium
import numpy as np
import torch
from d3rlpy.metrics import evaluate_qlearning_with_environment
from d3rlpy.preprocessing import MinMaxActionScaler, StandardObservationScaler

UPDATES = 1000
CONFIGS = {
    "Pendulum-v1": partial(d3rlpy.algos.BCConfig, action_scaler=MinMaxActionScaler()),
    "CartPole-v1": d3rlpy.algos.DiscreteBCConfig,
}


class FromStart(gymnasium.Wrapper):
    def __init__(self, env_id: str, start: int) -> None:
        super().__init__(gymnasium.make(env_id))
        self.start = start

    def reset(self) -> tuple:
        return self.env.reset(seed=self.start)


if __name__ == "__main__":
    env_id, folder, *starts = sys.argv[1:]
    d3rlpy.seed(0)
    algorithm = CONFIGS[env_id](observation_scaler=StandardObservationScaler()).create()
    data, silent = (
        d3rlpy.dataset.MDPDataset(**np.load(f"{folder}/data.npz")),
        d3rlpy.logging.NoopAdapterFactory(),
    )
    algorithm.fit(data, UPDATES, UPDATES, logger_adapter=silent, show_progress=False)
    # save_policy was written for the exporter that was torch's default before 2.9.
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)
    algorithm.save_policy(f"{folder}/policy.onnx")
    returns = [
        evaluate_qlearning_with_environment(algorithm, FromStart(env_id, int(each)), 1) for each in starts
    ]
    Path(folder, "returns.json").write_text(json.dumps(returns))
