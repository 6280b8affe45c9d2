"""Runs with a history, a learned ending, estimates, choices, chunks and a goal. This wrote `recent-1/`."""

import json
import os
from pathlib import Path

import offbench

MODEL = {"hidden": [4], "members": 2, "elites": 2, "max_updates": 2}
CASES = {
    "mopo": ("brink.hdf5", {"history": 2, "rollouts": 4, "horizon": 1, "dynamics": MODEL}),
    "cql": ("choices.hdf5", {}),
    "qc": ("brink.hdf5", {"n_step": 2, "flow_steps": 1}),
    "gcbc": ("brink.hdf5", {}),
}


def train(agent):
    data, config = CASES[agent]
    config = {"hidden": [4], "batch_size": 20} | config
    return offbench.train(agent, data, steps=2, eval_episodes=0, config=config, out="runs")[0]


def episode(agent, file):
    policy, goal = offbench.load_policy(file), [1.0] if agent == "gcbc" else None
    return [float(policy([state], goal=goal).item()) for state in (-1.0, 0.5, 2.0)]


if __name__ == "__main__":
    import tests.conftest  # noqa: F401 (It registers Brink-v0.)

    (folder := Path(__file__).with_name("recent-1")).mkdir()
    os.chdir(folder)
    data = offbench.collect("Brink-v0", "random", 64)
    offbench.save_dataset(data, "brink.hdf5")
    chosen = 3 + (data.actions[:, 0] > 0)
    choices = offbench.Dataset.from_arrays(
        data.observations, chosen, data.rewards, time_limit=8, discrete=True
    )
    offbench.save_dataset(choices, "choices.hdf5")
    runs = {agent: train(agent) for agent in CASES}
    offbench.estimate("choices.hdf5", runs["cql"], record=True, config={"updates": 2, "hidden": [4]})
    for agent, run in runs.items():
        offbench.export(run.path, f"{agent}.onnx")
        record = json.loads((run.path / "run.json").read_text()) | {"working_folder": None, "git": None}
        record["data_source"] = None  # These three name the machine that wrote it.
        (run.path / "run.json").write_text(json.dumps(record, indent=1) + "\n")
    expected = {agent: episode(agent, run.path) for agent, run in runs.items()}
    Path("expected.json").write_text(json.dumps(expected) + "\n")
