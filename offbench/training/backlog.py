"""What has to be written down once evaluations come back, in the order in which it fell due."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple


class Due(NamedTuple):
    step: int
    awaited: Sequence[Future[Any]]
    write: Callable[[], None]


class Backlog:
    """A checkpoint waits behind the evaluations before it, so that resuming from it can lose none of them."""

    def __init__(self) -> None:
        self._due: deque[Due] = deque()
        self._is_writing = False

    def add(self, step: int, awaited: Sequence[Future[Any]], write: Callable[[], None]) -> None:
        self._due.append(Due(step, awaited, write))

    def first_step(self) -> int | None:
        return self._due[0].step if self._due else None

    def catch_up(self, most_awaited: int = 0) -> None:
        """Write all that is ready, and wait until no more than that many evaluations are left."""
        if self._is_writing:
            return
        self._is_writing = True
        try:
            while self._due and (
                all(each.done() for each in self._due[0].awaited)
                or sum(bool(due.awaited) for due in self._due) > most_awaited
            ):
                self._due.popleft().write()
        finally:
            self._is_writing = False

    def abandon(self) -> None:
        self._due.clear()
