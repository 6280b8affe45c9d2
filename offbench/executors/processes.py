"""Callables in local processes, with their log records passed back to this one."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from typing import Any

import loky
import psutil
from loky.backend import get_context

from offbench import stopping
from offbench.errors import TrainingError
from offbench.executors.cores import child_variables, core_share

POLL_SECONDS, LAST_WRITE_SECONDS = 0.2, 10
INDEX_VARIABLE = "OFFBENCH_PROCESS"


def run_in_processes(
    calls: Sequence[Callable[[], Any]], workers: int, threads: int, on_poll: Callable[[], None]
) -> None:
    """Run every call, `workers` at a time, then raise the first error if there was one."""
    context = get_context("loky")
    records, stop, indices = context.Queue(), context.Event(), context.Queue()
    for index in range(workers + len(calls)):  # loky may replace a process after any call.
        indices.put(index % workers)
    executor = loky.ProcessPoolExecutor(
        workers,
        context=context,
        initializer=_start_worker,
        initargs=(records, stop, indices, logging.getLogger("offbench").getEffectiveLevel(), os.getpid()),
        env=child_variables(threads, core_share(workers)),
    )
    try:
        with stopping.deferring():
            futures = [executor.submit(call) for call in calls]
            while not all(future.done() for future in futures):
                if stopping.asked.is_set():
                    stop.set()
                _pass_on(records)
                on_poll()
        _pass_on(records)
        for future in futures:
            future.result()
    except loky.BrokenProcessPool:
        raise TrainingError(
            "A worker process died, perhaps for want of memory. Run the same command again to resume, with "
            "fewer --jobs if it recurs."
        ) from None
    finally:
        executor.shutdown(kill_workers=True)


def process_index() -> int:
    """In a call of `run_in_processes`, which of the processes this is, from 0."""
    return int(os.environ[INDEX_VARIABLE])


@contextmanager
def companions(calls: Sequence[Callable[[], Any]], threads: int) -> Iterator[Callable[[], bool]]:
    """Run each call in a process of its own beside this one. Yields a test of whether all are alive."""
    context = get_context("loky")
    variables = child_variables(threads, 1)
    processes = [
        context.Process(target=_accompany, args=(call, os.getpid()), env=variables, daemon=True)
        for call in calls
    ]
    try:
        for process in processes:
            process.start()
        yield lambda: all(process.is_alive() for process in processes)
    finally:
        for process in (process for process in processes if process.is_alive()):
            process.join(LAST_WRITE_SECONDS)
            if process.is_alive():
                psutil.Process(process.pid).kill()
                process.join()


def _accompany(call: Callable[[], Any], parent: int) -> None:
    stopping.ignore_signals()
    threading.Thread(target=exit_with, args=(psutil.Process(parent),), daemon=True).start()
    try:
        call()
    except TrainingError as error:
        sys.exit(f"A worker stopped. {error}")


def _pass_on(records: Any) -> None:
    try:
        while True:
            record = records.get(timeout=POLL_SECONDS)
            logging.getLogger(record.name).handle(record)
    except queue.Empty:
        return


def _start_worker(records: Any, stop: Any, indices: Any, level: int, parent: int) -> None:
    def relay() -> None:
        while not stop.is_set():
            time.sleep(POLL_SECONDS)
        stopping.asked.set()

    os.environ[INDEX_VARIABLE] = str(indices.get())
    # A worker that a signal ended would break the pool, which kills the others before they have saved.
    stopping.ignore_signals()
    threading.Thread(target=relay, daemon=True).start()
    log = logging.getLogger("offbench")
    log.addHandler(QueueHandler(records))
    log.setLevel(level)
    threading.Thread(target=exit_with, args=(psutil.Process(parent),), daemon=True).start()


def exit_with(parent: psutil.Process, leave: Callable[[], Any] = lambda: os._exit(1)) -> None:
    """A worker that outlived a killed command would keep its runs locked."""
    with suppress(psutil.NoSuchProcess):
        while parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    leave()
