import shutil
from pathlib import Path

import offbench
from tests.stored.make_grid import DATASET, RUNS


def test_each_trial_of_a_stored_grid_goes_on_in_its_stack():
    shutil.copytree(Path(__file__).with_name("grid-1"), "runs")
    runs = [offbench.train("bc", DATASET, out="runs", **options)[0] for options in RUNS]
    keys = tuple(run.path.parent.name.removeprefix("bc-") for run in runs)
    for record in (run.record for run in runs):
        assert (record.status, record.resumed_from) == ("done", [2])
        assert (record.stack, record.stack_keys) == ((0, 0), keys)
