"""Writes a stack of two settings that was interrupted: `python -m tests.stored.make_grid FOLDER`."""

import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from offbench.engine.choice import EngineChoice
from offbench.experiment.config import Trial
from offbench.runs.folder import LOCK, open_run
from offbench.training.evaluations import Evaluations
from offbench.training.launch.stacks import Launch, train_trials
from tests.samples import run_config
from tests.stored.make import TINY

DATASET = Path(__file__).with_name("format-1") / "dataset.hdf5"
RUNS = [
    {"steps": 4, "checkpoint_every": 2, "eval_episodes": 0, "config": TINY | {"actor_lr": rate}}
    for rate in (0.1, 0.2)
]


def make(folder):
    trials = [Trial(run_config("bc", DATASET, **options), 0) for options in RUNS]
    with patch.object(Evaluations, "begin", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        train_trials(trials, Launch(folder, EngineChoice.from_options("cpu", "eager", "fp32"), 2, git=None))
    for trial in trials:
        run = open_run(trial.path(folder))
        run.record.command = run.record.working_folder = run.record.data_source = None
        run.save_record()
        (run.path / LOCK).unlink()


if __name__ == "__main__":
    make(Path(sys.argv[1]))
