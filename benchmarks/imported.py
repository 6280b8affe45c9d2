"""Does a policy that d3rlpy exported score here as it does there, episode by episode?"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import offbench
from benchmarks.race import PEERS_PYTHON
from offbench.seeding import keyed_generator

EPISODES = 20


def compare(data: offbench.Dataset, folder: Path) -> str:
    env, columns = (
        data.task.env_id,
        {key: getattr(data, key) for key in ("observations", "actions", "rewards")},
    )
    np.savez(
        folder / "data.npz", **columns, terminals=data.terminated, timeouts=data.truncated & ~data.terminated
    )
    starts = [str(keyed_generator(0, "evaluation starts", each).integers(2**31)) for each in range(EPISODES)]
    command = [PEERS_PYTHON, "-m", "benchmarks.contenders.d3rlpy_exports", env, folder, *starts]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    theirs = np.array(json.loads((folder / "returns.json").read_text()))
    ours = np.array(offbench.evaluate(folder / "policy.onnx", EPISODES, env=env, seed=0)["returns"])
    gap = abs(ours - theirs).max()
    return f"{env}: d3rlpy {theirs.mean():.3f}, offbench {ours.mean():.3f}, largest gap {gap:.1g}"


if __name__ == "__main__":
    balancing = offbench.collect("CartPole-v1", lambda obs: obs[2] + 0.02 * obs[3] > 0, 2000)
    for dataset in (offbench.load_dataset("local/pendulum-mixed-v0"), balancing):
        with tempfile.TemporaryDirectory() as name:
            print(compare(dataset, Path(name)), flush=True)
