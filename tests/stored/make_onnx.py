"""Exports with noise and with memory, and their actions. This script wrote `onnx-1/`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import offbench

AGENTS = {"fql": {"hidden": [4]}, "dt": {"hidden": [4], "context": 2}}


def episode(policy):
    return [float(policy([state], reward=100.0)[0]) for state in (-1.0, 0.5, 2.0)]


if __name__ == "__main__":
    import tests.conftest  # noqa: F401 (It registers Sum-v0.)

    folder, data, expected = Path(__file__).with_name("onnx-1"), offbench.collect("Sum-v0", "random", 32), {}
    for agent, config in AGENTS.items():
        with TemporaryDirectory() as out:
            (run,) = offbench.train(agent, data, steps=2, seeds=[3], eval_episodes=0, config=config, out=out)
            offbench.export(run.path, folder / f"{agent}.onnx")
            expected[agent] = episode(offbench.load_policy(run.path))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
