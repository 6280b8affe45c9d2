"""Writes the examples of a new format version: `python -m tests.stored.make FOLDER`.

Once released, a folder of examples never changes: later releases must open it as it is.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import offbench
from offbench.catalog import pendulum
from offbench.training.evaluations import Evaluations

MODEL = {"hidden": (4,), "members": 2, "elites": 1, "max_updates": 2}
TINY = {"hidden": (4,), "batch_size": 4}
PROTOCOL = {"steps": 4, "eval_every": 2, "eval_episodes": 1, "checkpoint_every": 2}
RUNS = {
    "td3_bc": PROTOCOL | {"config": TINY},
    "mopo": PROTOCOL | {"config": TINY | {"rollouts": 2, "horizon": 1, "rounds_kept": 1, "dynamics": MODEL}},
    "iql": PROTOCOL | {"steps": 2, "online_steps": 4, "config": TINY | {"prioritized": True, "collect": 1}},
}
UNFINISHED = ("mopo", "iql")
PROBE = [0.6, -0.8, 1.5]


def make(folder):
    data = offbench.distill(pendulum.play(1).with_task(pendulum.task()), "random", size=12)
    offbench.save_dataset(data, folder / "dataset.hdf5")
    evaluate = Evaluations.begin

    def evaluate_or_stop(self, step, *rest, **options):
        if self.experiment.agent in UNFINISHED and step == self.experiment.total_steps:
            raise KeyboardInterrupt
        evaluate(self, step, *rest, **options)

    with patch.object(Evaluations, "begin", evaluate_or_stop):
        for agent, options in RUNS.items():
            try:
                (done,) = offbench.train(agent, folder / "dataset.hdf5", out=folder / "runs", **options)
            except KeyboardInterrupt:
                continue
    for lock in folder.rglob(".lock"):
        lock.unlink()
    expected = {
        "fingerprint": data.fingerprint,
        "reward_sum": float(data.rewards.sum()),
        "action": offbench.load_policy(done.path)(PROBE).tolist(),
        "score": offbench.report(done.path).loc[0, "score_mean"],
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
