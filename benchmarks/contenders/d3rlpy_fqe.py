"""d3rlpy's fitted Q evaluation of the ONNX policies in a folder. Its `data.npz` has the rows."""

import json
import os
import sys
from pathlib import Path

import d3rlpy
import numpy as np
import torch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# Its defaults pass a value back one step in 100 updates, and would need 40,000 for each policy.
UPDATES, SETTINGS = 2500, {"learning_rate": 1e-3, "target_update_interval": 8}


def estimate(file: Path, data: d3rlpy.dataset.MDPDataset) -> float:
    session = onnxruntime.InferenceSession(file)
    policy = d3rlpy.algos.BCConfig().create()
    policy.build_with_dataset(data)

    def act(obs: np.ndarray) -> np.ndarray:
        return session.run(["action"], {"observation": obs})[0]

    policy.impl.predict_best_action = lambda obs: torch.from_numpy(act(obs.numpy()))
    encoder = d3rlpy.models.VectorEncoderFactory([128, 128])
    fqe = d3rlpy.ope.FQE(policy, d3rlpy.ope.FQEConfig(encoder_factory=encoder, **SETTINGS))
    d3rlpy.seed(0)
    fqe.build_with_dataset(data)
    for _ in range(UPDATES):
        fqe.update(data.sample_transition_batch(fqe.batch_size))
    starts = np.stack([episode.observations[0] for episode in data.episodes])
    return float(fqe.predict_value(starts, act(starts)).mean())


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    rows = d3rlpy.dataset.MDPDataset(**np.load(folder / "data.npz"))
    estimates = {file.stem: estimate(file, rows) for file in sorted(folder.glob("*.onnx"))}
    (folder / "estimates.json").write_text(json.dumps(estimates))
