"""Settings drawn at random from ranges."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from offbench.errors import InputError
from offbench.seeding import stream_key
from offbench.settings import checked

Ends = Annotated[tuple[float, float], Meta(description="two numbers, the lower first")]
KINDS = ("uniform", "log", "choices")
SPELLINGS = "{ uniform = [0.5, 0.9] }, { log = [1e-4, 1e-2] } or { choices = [1, 3, 10] }"


@dataclass(frozen=True)
class Range:
    kind: str
    values: tuple[Any, ...]
    """The two ends, or the choices."""

    def draw(self, setting: str, seed: int, number: int, is_whole: bool) -> Any:
        """A function of these alone, so that more draws or other ranges never move it."""
        share = stream_key(seed, f"search/{setting}/{number}")[0] / 2**32
        if self.kind == "choices":
            return self.values[int(share * len(self.values))]
        low, high = self.values
        if not is_whole:
            return min(max(self._rounded(self._between(low, high, share)), low), high)
        return int(min(max(math.floor(self._between(low, high + 1, share)), low), high))

    def _between(self, low: float, high: float, share: float) -> float:
        if self.kind == "log":
            return math.exp((1 - share) * math.log(low) + share * math.log(high))
        return low + share * (high - low)

    def _rounded(self, value: float) -> float:
        """To about three digits, which a paper can print, and on which every machine's `exp` agrees."""
        span = self.values[1] - self.values[0]
        return round(value, 2 - math.floor(math.log10(min(span, value) if self.kind == "log" else span)))


def read_ranges(table: Mapping[str, Any]) -> dict[str, Range]:
    """From a flattened `[search]` table, whose keys end in the kind of range. A bare list is of choices."""
    ranges = {}
    for key, values in table.items():
        setting, kind = key.rsplit(".", 1) if "." in key else (key, "choices")
        if setting in ranges or kind not in KINDS or not isinstance(values, list) or not values:
            raise InputError(
                f"[search] cannot take {key} = {values!r}. Give each setting one range: {SPELLINGS}."
            )
        ranges[setting] = Range(kind, tuple(values) if kind == "choices" else _ends(setting, kind, values))
    return ranges


def _ends(setting: str, kind: str, values: list[Any]) -> tuple[float, float]:
    low, high = checked(f"The range of {setting}", values, Ends)
    if not 0 < high - low < math.inf:
        raise InputError(f"The range of {setting} cannot be {values}. Give finite ends, the lower first.")
    if kind == "log" and low <= 0:
        raise InputError(
            f"A log range cannot reach {low:g}. Give {setting} ends above 0, or a uniform range."
        )
    return low, high
