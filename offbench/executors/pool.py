"""Short jobs in worker processes that keep a state, such as their environments, from one job to the next.

Jobs travel by cloudpickle, through pipes between a process and the children that it started. Unlike loky's
pool, this one notices a worker that hangs, and leaves no process behind. Each worker leads a process group,
so that what a simulator starts ends with it.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import IO, Any

import cloudpickle
import psutil

from offbench import stopping
from offbench.errors import TrainingError
from offbench.executors.cores import CORES_VARIABLE, child_variables
from offbench.executors.processes import exit_with

MOST_WORKERS = 16
"""Each may hold its own copy of torch."""
BEAT_SECONDS, MOST_SILENT_BEATS = 1.0, 300
REMEDY = f"With {CORES_VARIABLE}=1, episodes are played without workers."

_answers: IO[bytes] | None = None
"""In a worker, the pipe to its parent."""
_last_beat = 0.0


class WorkerPool:
    """Each worker calls `set_up` once. A job is a pickled function of that result and of its arguments."""

    def __init__(self, size: int, set_up: Callable[[], Any]) -> None:
        """All start now. One that started later could import code that had been edited meanwhile."""
        self.size, pickled = min(size, MOST_WORKERS), cloudpickle.dumps(set_up)
        self._threads = ThreadPoolExecutor(self.size)
        self._workers = [_Worker(pickled) for _ in range(self.size)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        self._closed = threading.Event()
        for worker in self._workers:
            self._idle.put(worker)
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, job: bytes, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._run, cloudpickle.dumps((job, arguments)))

    def map_ahead(self, job: Callable[..., Any], arguments: Iterable[Any]) -> Iterator[Any]:
        """The results in order. `arguments` may be endless, since only a few are taken ahead of need."""
        pickled, ahead = cloudpickle.dumps(job), deque[Future[Any]]()
        for each in arguments:
            ahead.append(self.submit(pickled, each))
            if len(ahead) > self.size:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)

    def close(self) -> None:
        """Jobs that are still under way are abandoned."""
        self._closed.set()
        for worker in self._workers:
            worker.ask_to_end()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.await_end()

    def _run(self, message: bytes) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(message)
        finally:
            self._idle.put(worker)

    def _watch(self) -> None:
        """It counts beats and not seconds, so that a suspended command does not seem to hang."""
        while not self._closed.wait(BEAT_SECONDS):
            for worker in (each for each in self._workers if each.is_busy):
                worker.silent_beats += 1
                if worker.silent_beats > MOST_SILENT_BEATS:
                    worker.kill()


class _Worker:
    def __init__(self, set_up: bytes) -> None:
        command = f"from {__name__} import serve; serve({os.getpid()})"
        variables = child_variables(1, 1) | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            process_group=0,
        )
        self.is_busy, self.silent_beats = False, 0
        self._send(cloudpickle.dumps(set_up))

    def run(self, message: bytes) -> Any:
        self.is_busy, self.silent_beats = True, 0
        self._send(message)
        try:
            while (answer := cloudpickle.load(self.process.stdout)) is None:
                self.silent_beats = 0
        except Exception:
            self.kill()
            raise TrainingError(f"A worker process {self._fate()}. {REMEDY}") from None
        finally:
            self.is_busy = False
        error, result = answer
        if error:
            raise TrainingError(f"A worker process raised {error}. {REMEDY}")
        return result

    def kill(self) -> None:
        if self.process.returncode is None:  # Until it is reaped, its id can be no other's.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def ask_to_end(self) -> None:
        if self.is_busy:
            self.kill()
        with suppress(OSError):
            self.process.stdin.close()

    def await_end(self) -> None:
        """An idle worker has a moment to close its environments."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(BEAT_SECONDS)
        self.kill()
        self.process.wait()
        self.process.stdout.close()

    def _send(self, message: bytes) -> None:
        with suppress(OSError, ValueError):  # A worker that is gone shows when its answer is read.
            self.process.stdin.write(message)
            self.process.stdin.flush()

    def _fate(self) -> str:
        if self.silent_beats > MOST_SILENT_BEATS:
            return f"took no step for {MOST_SILENT_BEATS * BEAT_SECONDS:.0f} s, and was ended"
        return f"died with status {self.process.wait()}: its simulator may have crashed, or memory run out"


def beat() -> None:
    """A job calls this as it gets on. Outside a worker it does nothing."""
    global _last_beat
    if _answers and time.monotonic() > _last_beat + BEAT_SECONDS:
        _last_beat = time.monotonic()
        _answer(None)


def serve(parent: int) -> None:
    """A worker's life. An error in setting up is the answer to every job."""
    global _answers
    stopping.ignore_signals(is_inherited=False)  # Its parent may need one more result before it can save.
    threading.Thread(target=exit_with, args=(psutil.Process(parent), _end_own_group), daemon=True).start()
    _answers = os.fdopen(os.dup(1), "wb")
    os.register_at_fork(after_in_child=_answers.close)  # A fork's copy would hide this one's death.
    os.dup2(2, 1)  # What a simulator prints must not pass for an answer.
    state = broken = None
    with suppress(EOFError, BrokenPipeError):
        set_up = cloudpickle.load(sys.stdin.buffer)
        try:
            state = cloudpickle.loads(set_up)()
        except Exception as error:
            broken = repr(error)
        while True:
            job, arguments = cloudpickle.load(sys.stdin.buffer)
            try:
                _answer((broken, None if broken else cloudpickle.loads(job)(state, *arguments)))
            except Exception as error:
                _answer((repr(error), None))
    with suppress(Exception):
        state.close()  # type: ignore[union-attr]
    _end_own_group()  # Unloading torch would keep the parent waiting.


def _end_own_group() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _answer(message: Any) -> None:
    assert _answers
    _answers.write(cloudpickle.dumps(message))
    _answers.flush()
