"""A setting that is constant, or moves in a straight line from one value to another."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_NUMBER = r"\s*([0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)\s*"
_FORM = re.compile(rf"{_NUMBER}(?:\.\.{_NUMBER}(?:@{_NUMBER}\.\.{_NUMBER})?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Schedule:
    """`first` up to the step `begin`, and `last` from the step `end` on."""

    first: float
    last: float
    begin: float = 0
    end: float = 1

    @classmethod
    def parse(cls, setting: float | str, steps: int = 1) -> "Schedule":
        """From `5`, from `1..15` over all of `steps`, or from `1..15@20000..150000`."""
        if not (match := _FORM.fullmatch(str(setting))):
            raise ValueError(setting)
        first, last, begin, end = match.groups()
        values = (
            float(first),
            float(last or first),
            float(begin or 0),
            float(end or (max(steps, 1) if last else 1)),
        )
        if values[2] >= values[3] or math.inf in values:
            raise ValueError(setting)
        return cls(*values)

    @property
    def limits(self) -> tuple[float, float]:
        return min(self.first, self.last), max(self.first, self.last)

    def at(self, step: Any) -> Any:
        """The value at a step, which may be a tensor."""
        share = (step - self.begin) / (self.end - self.begin)
        share = share.clamp(0, 1) if hasattr(share, "clamp") else min(max(share, 0), 1)
        return self.first + (self.last - self.first) * share

    def whole_at(self, step: int) -> int:
        return math.floor(round(self.at(step), 6))

    def total(self, start: int, stop: int) -> int:
        """The whole part of the area under it. Counted from one start, no fraction of an update is lost."""
        if stop <= start:
            return 0
        corners = [start, *(step for step in (self.begin, self.end) if start < step < stop), stop]
        area = sum((b - a) * (self.at(a) + self.at(b)) / 2 for a, b in pairwise(corners))
        return math.floor(round(area, 6))
