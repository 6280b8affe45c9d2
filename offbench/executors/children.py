"""A piece of work in a fresh process, so that a crash costs only that piece and no memory piles up."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from offbench import stopping
from offbench.executors.cores import child_variables, core_share
from offbench.files import writing

POLL_SECONDS = 0.1

Exits = Generator[tuple[int, int], None, None]
"""Each child's index and exit status, as it ends."""


@dataclass(frozen=True)
class Child:
    module: str
    """Its `__main__` calls `listen`."""
    message: bytes
    """One line."""
    threads: int
    folder: Path
    log: Path
    cores: int = 1
    """How many it may play episodes on, if that is more than its threads."""

    def run(self, must_stop: Callable[[], bool], *arguments: str) -> int:
        """Return the exit status."""
        if must_stop():
            return -signal.SIGTERM
        with writing(self.log):
            self.log.parent.mkdir(parents=True, exist_ok=True)
            log = self.log.open("ab")
        with (
            log,
            suppress(BrokenPipeError),
            subprocess.Popen(
                [sys.executable, "-P", "-m", self.module, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder if self.folder.is_dir() else None,
                env=os.environ | child_variables(self.threads, max(self.threads, self.cores)),
            ) as process,
        ):
            assert process.stdin
            process.stdin.write(self.message + b"\n")
            process.stdin.flush()
            while process.poll() is None and not must_stop():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
        return process.wait()


def listen() -> bytes:
    """A child's message. Once its parent closes the pipe, or dies, the child gets a SIGTERM."""

    def await_the_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.signal_main_thread(signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    message = sys.stdin.buffer.readline()
    threading.Thread(target=await_the_end, daemon=True).start()
    return message


def run_locally(children: Sequence[Child], places: Sequence[str]) -> Exits:
    """One child runs in each place at a time, and is told which."""
    free: SimpleQueue[str] = SimpleQueue()
    for place in places:
        free.put(place)
    abandoned, cores = threading.Event(), core_share(max(1, min(len(places), len(children))))

    def run(child: Child) -> int:
        place = free.get()
        try:
            return replace(child, cores=cores).run(
                lambda: abandoned.is_set() or stopping.asked.is_set(), place
            )
        finally:
            free.put(place)

    with ThreadPoolExecutor(len(places)) as pool:
        try:
            futures = {pool.submit(run, child): index for index, child in enumerate(children)}
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            abandoned.set()
