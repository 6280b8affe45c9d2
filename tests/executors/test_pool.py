import os
import subprocess
import time
from contextlib import closing

import cloudpickle
import psutil
import pytest

from offbench.errors import InputError, TrainingError
from offbench.executors import pool
from offbench.executors.cores import core_share, usable_cores
from offbench.executors.processes import run_in_processes


def test_a_worker_keeps_its_state_and_may_print():
    with closing(pool.WorkerPool(1, list)) as workers:
        seen = workers.map_ahead(lambda state, each: print(each) or state.append(each) or state, range(3))
        assert list(seen) == [[0], [0, 1], [0, 1, 2]]
        with pytest.raises(TrainingError, match="raised ZeroDivisionError"):
            workers.submit(cloudpickle.dumps(lambda state: 1 / 0)).result()


def test_a_silent_worker_is_ended_and_a_slow_one_is_not(monkeypatch):
    def work(state, seconds, beats):
        pool.BEAT_SECONDS = 0.01
        for _ in range(100):
            time.sleep(seconds / 100)
            beats and pool.beat()
        return os.getpid()

    monkeypatch.setattr(pool, "BEAT_SECONDS", 0.05)
    with closing(pool.WorkerPool(1, list)) as workers:
        worker = workers.submit(cloudpickle.dumps(work), 0, True).result()
        monkeypatch.setattr(pool, "MOST_SILENT_BEATS", 20)
        assert workers.submit(cloudpickle.dumps(work), 1.5, True).result() == worker
        with pytest.raises(TrainingError, match=r"took no step for 1 s.*OFFBENCH_CORES=1"):
            workers.submit(cloudpickle.dumps(work), 100, False).result()
    assert not psutil.pid_exists(worker)


def test_what_a_worker_starts_ends_with_it():
    with closing(pool.WorkerPool(1, list)) as workers:
        (started,) = workers.map_ahead(
            lambda state, command: subprocess.Popen(command).pid, [["sleep", "60"]]
        )
        child = psutil.Process(started)
    assert not psutil.wait_procs([child], timeout=3)[1] or child.status() == psutil.STATUS_ZOMBIE


def test_jobs_share_the_cores_out(monkeypatch, tmp_path):
    monkeypatch.setenv("OFFBENCH_CORES", "7")
    assert (core_share(2), core_share(8)) == (3, 1)
    run_in_processes([lambda: (tmp_path / "cores").write_text(str(usable_cores()))], 2, 1, lambda: None)
    assert (tmp_path / "cores").read_text() == "3"
    monkeypatch.setenv("OFFBENCH_CORES", "all")
    with pytest.raises(InputError, match="OFFBENCH_CORES is 'all'"):
        usable_cores()
