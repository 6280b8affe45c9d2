"""What a static step is, and the plain way to run it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

Outputs = dict[str, Tensor]
Step = Callable[[Tensor, int], Outputs]
"""Given its number, as a tensor and as a Python integer modulo the period, it changes tensors in place."""
Runner = Callable[[int, int], Outputs]
"""Runs the steps numbered `start + 1` to `stop`, and returns the latest value of each output."""


class Stepper:
    """A runner with one function for each tick. They count in a tensor, so Python passes them nothing."""

    def __init__(self, step: Step, period: int, device: torch.device, distinct: int | None = None) -> None:
        """With only so many `distinct` ticks, the later ones are the last of those."""
        self.number = torch.zeros((), dtype=torch.int64, device=device)
        self.ticks = [_counting(step, self.number, tick) for tick in range(min(period, distinct or period))]
        self.ticks += self.ticks[-1:] * (period - len(self.ticks))

    def __call__(self, start: int, stop: int) -> Outputs:
        self.number.fill_(start)
        return self.advance(start, stop - start)

    def advance(self, start: int, count: int) -> Outputs:
        outputs: Outputs = {}
        for number in range(start + 1, start + count + 1):
            outputs |= self.ticks[number % len(self.ticks)]()
        return outputs


def _counting(step: Step, number: Tensor, tick: int) -> Callable[[], Outputs]:
    def counted() -> Outputs:
        return step(number.add_(1), tick)

    return counted


@contextmanager
def rehearsal(state: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Undo whatever is done to `state` inside. Yields the values that it goes back to."""
    saved = [tensor.detach().clone() for tensor in state]
    try:
        yield saved
    finally:
        for tensor, value in zip(state, saved, strict=True):
            tensor.detach().copy_(value)


def effects(runner: Runner, state: Sequence[Tensor], steps: int, first: int = 1) -> list[Tensor]:
    """The outputs of the `first` steps, and how all of the steps change the state."""
    with rehearsal(state):
        outputs = [tensor.float() for tensor in runner(0, first).values()]
    with rehearsal(state) as before:
        runner(0, steps)
        changes = [now.detach().float() - old.float() for now, old in zip(state, before, strict=True)]
    return [tensor.nan_to_num(0, 0, 0) for tensor in (*outputs, *changes)]


@contextmanager
def attribute_rehearsal(modules: Iterable[nn.Module]) -> Iterator[list[str]]:
    """Undo assignments to the modules' attributes inside. The list that it yields then names them."""
    saved: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
        (type(part).__name__, attributes, dict(attributes))
        for module in modules
        for part in module.modules()
        for attributes in (vars(part), part._buffers, part._parameters)
    ]
    assigned: list[str] = []
    yield assigned
    for owner, attributes, earlier in saved:
        if changed := [name for name, value in attributes.items() if value is not earlier.get(name)]:
            assigned += [f"{owner}.{name}" for name in changed]
            attributes.clear()
            attributes.update(earlier)
