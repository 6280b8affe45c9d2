"""A run, and an unfinished one that starts from it. `start-1/` was written with this script."""

import shutil
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import offbench

FIRST = {"steps": 2, "eval_episodes": 0, "config": {"hidden": (2,), "batch_size": 2}, "out": "first"}
SECOND = FIRST | {"steps": 4, "start_from": "first", "out": "second"}

if __name__ == "__main__":
    folder = Path(__file__).with_name("start-1").absolute()
    folder.mkdir()
    shutil.copy(folder.with_name("policy-1") / "sums.hdf5", folder)
    with chdir(folder), mock.patch.dict("os.environ", PATH=""):
        offbench.train("bc", "sums.hdf5", **FIRST)
        stop = mock.patch(
            "offbench.training.process_group.ProcessGroup.must_stop", lambda _, step, __: step == 2
        )
        with stop, suppress(KeyboardInterrupt):
            offbench.train("bc", "sums.hdf5", **SECOND)
    for record in folder.rglob("run.json"):
        record.write_text(record.read_text().replace(str(folder), "/project"))
    for leftover in folder.rglob("*.lock"):
        leftover.unlink()
