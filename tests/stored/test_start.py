"""A run that started from another keeps its identity in every later release."""

import shutil
from pathlib import Path

import offbench
from tests.stored.make_start import SECOND


def test_the_same_command_finds_its_run_and_goes_on(tmp_path):
    shutil.copytree(Path(__file__).with_name("start-1"), tmp_path, dirs_exist_ok=True)
    (run,) = offbench.train("bc", "sums.hdf5", **SECOND)
    assert (run.status, run.record.resumed_from, run.record.experiment.start.updates) == ("done", [2], 2)
    (check,) = offbench.rerun(run)
    assert check.weight_difference < 1e-5
