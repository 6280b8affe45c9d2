"""Episodes in worker processes where that pays, and otherwise in this one. The results are the same.

Wherever an episode is played, the policy is called on the whole grid of `[seed, lane]`, with one thread. So
neither its noise nor its rounding depends on which of the other lanes are in use.
"""

import logging
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from offbench.engine.conditions import step_conditions
from offbench.executors.cores import usable_cores
from offbench.executors.pool import MOST_WORKERS, WorkerPool
from offbench.notes import NOTICE
from offbench.policies.snapshot import snapshot
from offbench.tasks.environments import with_registration
from offbench.tasks.registration import env_code
from offbench.tasks.vector_env import VectorEnv

log = logging.getLogger(__name__)

# A worker takes a few seconds to start. Either of these says that there is enough work to repay that.
PLANNED_STEPS_FOR_WORKERS, SECONDS_FOR_WORKERS = 100_000, 3.0

Job = Callable[[VectorEnv, Sequence[Any]], dict[Any, Any]]
"""Plays the episodes with the given keys, and returns the outcome of each."""
Parts = list[Future[dict[Any, Any]]]


class EnvWorkers:
    def __init__(self, envs: VectorEnv, planned_steps: int, most: int) -> None:
        """`envs` are those of this process. There is work for at `most` that many workers."""
        self.envs, self.count = envs, min(usable_cores(), MOST_WORKERS, most)
        self._pool: WorkerPool | None = None
        self._is_checked, self._seconds_here = False, 0.0
        if planned_steps >= PLANNED_STEPS_FOR_WORKERS:
            self._start()

    def begin(self, job: Job, keys: Sequence[Hashable], parts: int) -> Parts:
        """Have the episodes played, in up to that many parts. `job` is copied before this returns."""
        if self._seconds_here >= SECONDS_FOR_WORKERS:
            self._start()
        if self._pool and keys and (pickled := self._for_workers(job, keys)):
            shares = np.array_split(range(len(keys)), min(parts, self.count, len(keys)))
            return [self._pool.submit(pickled, [keys[index] for index in share]) for share in shares]
        began, here = time.monotonic(), Future[dict[Any, Any]]()
        here.set_result(_play(job, self.envs, keys))
        self._seconds_here += time.monotonic() - began
        return [here]

    def stay_here(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self.count = None, 1

    def close(self) -> None:
        self.stay_here()
        self.envs.close()

    def _start(self) -> None:
        if self._pool or self.count == 1:
            return
        try:
            self._pool = WorkerPool(self.count, with_registration(self.envs.task, self._fresh_envs()))
        except Exception as error:
            self._give_up(repr(error))

    def _fresh_envs(self) -> Callable[[], VectorEnv]:
        envs = self.envs
        return partial(VectorEnv, envs.task, *envs.rewards.shape, envs.keeps_transitions, envs.with_goals)

    def _for_workers(self, job: Job, keys: Sequence[Hashable]) -> bytes | None:
        try:
            pickled = snapshot(partial(_play_afresh, job))
        except Exception as error:
            self._give_up(repr(error))
            return None
        if not self._is_checked and (difference := self._difference(job, pickled, keys)):
            self._give_up(difference)
            return None
        self._is_checked = True
        return pickled

    def _difference(self, job: Job, pickled: bytes, keys: Sequence[Hashable]) -> str | None:
        """A worker imports everything anew, and so misses whatever the program has changed since its start.

        Here the episode has a neighbour, which also shows up a policy whose rows affect each other.
        There it is played twice, which shows up an environment that a reset does not wholly reset.
        """
        assert self._pool
        trial = self._pool.submit(snapshot(_play_twice), pickled, keys[0])
        with closing(self._fresh_envs()()) as envs:
            ours = _play(job, envs, keys[:2])[keys[0]]
        if error := trial.exception():
            return str(error)
        code, *theirs = trial.result()
        if code != env_code(self.envs.task.env_id):
            return "its code or its settings differ there"
        return None if all(np.array_equal(each, ours) for each in theirs) else "an episode differs there"

    def _give_up(self, why: str) -> None:
        log.log(NOTICE, "%s is played in this process, and not in workers: %s", self.envs.task.env_id, why)
        self.stay_here()


def outcomes(parts: Parts) -> dict[Any, Any]:
    """Wait for every part."""
    return {key: outcome for part in parts for key, outcome in part.result().items()}


def _play(job: Job, envs: VectorEnv, keys: Sequence[Hashable]) -> dict[Any, Any]:
    with step_conditions(threads=1):
        return job(envs, keys)


def _play_afresh(job: Job, envs: VectorEnv, keys: Sequence[Hashable]) -> dict[Any, Any]:
    envs.release()
    return _play(job, envs, keys)


def _play_twice(envs: VectorEnv, pickled: bytes, key: Hashable) -> list[Any]:
    """The environment's hash, and the outcomes."""
    return [env_code(envs.task.env_id), *(cloudpickle.loads(pickled)(envs, [key])[key] for _ in range(2))]
