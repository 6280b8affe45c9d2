"""Stacked batches, mixed from several stores in exact numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.nets.noise import Noise
from offbench.replay.priorities import Priorities
from offbench.replay.rows import Batch
from offbench.replay.stores import Store
from offbench.replay.views import Fields, Transitions
from offbench.schedule import Schedule

NO_CORRECTION = Schedule(0, 0)


@dataclass(frozen=True)
class Part:
    store: Store
    size: int
    priorities: Priorities | None = None


@dataclass(frozen=True)
class Sampler:
    parts: Sequence[Part]
    """In their order in the batch."""
    view: Transitions
    beta: Schedule = NO_CORRECTION
    """How far importance weights undo the priorities, by the update's number."""
    extend: Callable[[Fields, Noise], Fields] | None = None
    """Gives further fields for the whole batch."""

    @property
    def priorities(self) -> list[Priorities]:
        return [part.priorities for part in self.parts if part.priorities]

    def __call__(self, noise: Noise, number: Tensor | int = 0) -> tuple[Batch, list[Tensor]]:
        """The batch, and each part's indices."""
        picks, drawn = [], []
        for part in self.parts:
            if part.priorities:
                index, weight = part.priorities.pick(noise, part.size, self.beta.at(number))
            else:
                index = part.store.pick(noise, part.size)
                weight = torch.ones_like(index, dtype=torch.float32)
            picks.append(index)
            drawn.append(
                self.view(part.store, index, noise) | ({"weight": weight} if self.priorities else {})
            )
        fields = drawn[0]
        if len(drawn) > 1:
            fields = {name: torch.cat([each[name] for each in drawn], 1) for name in fields}
        return Batch(**fields, **({} if self.extend is None else self.extend(fields, noise))), picks

    def reprioritize(self, picks: Sequence[Tensor], errors: Tensor) -> None:
        by_part = errors.detach().split([part.size for part in self.parts], 1)
        for part, index, own in zip(self.parts, picks, by_part, strict=True):
            if part.priorities:
                part.priorities.refresh(index, own)
