"""Ctrl-C and SIGTERM, put off until the work has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 10.0

asked = threading.Event()
"""Set once this process is to stop. Long work looks at it, saves, and raises KeyboardInterrupt."""


def check() -> None:
    if asked.is_set():
        raise KeyboardInterrupt


@contextmanager
def deferring(grace: float = GRACE_SECONDS) -> Iterator[None]:
    """A signal only sets `asked`, and reaches its usual handler on the way out.

    A second Ctrl-C interrupts at once. So does the end of the grace, as while compiling or evaluating.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    overdue = threading.Event()

    def lose_patience() -> None:
        overdue.set()
        signal_main_thread(received[0])

    def note(number: int, frame: object) -> None:
        # A scheduler and a parent process may each send a SIGTERM, which is no sign of impatience.
        if overdue.is_set() or (number == signal.SIGINT and number in received):
            raise KeyboardInterrupt
        received.append(number)
        asked.set()
        if len(received) == 1:
            timer.start()

    timer = threading.Timer(grace, lose_patience)
    heeded = [number for number in SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    earlier = {number: signal.signal(number, note) for number in heeded}
    try:
        yield
    finally:
        timer.cancel()
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if received:
            asked.clear()
            signal.raise_signal(received[0])


def signal_main_thread(number: int) -> None:
    """A signal that another thread raises would not wake it from a wait."""
    signal.pthread_kill(threading.main_thread().ident or 0, number)


def ignore_signals(is_inherited: bool = True) -> None:
    """For a process that another one tells when to stop. `is_inherited` by the programs that it starts."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN if is_inherited else lambda *_: None)
