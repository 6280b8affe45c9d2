"""The estimates of several policies, ranked."""

import math
import os
import textwrap
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import pandas as pd

Method = Literal["model", "fqe"]

MOST_OFF_DATA = 0.1
NAMES = {"model": "model rollouts", "fqe": "fitted Q evaluation"}
INTERVALS = {
    "model": "The 95% interval covers the randomness of the rollouts and the disagreement of the models.",
    "fqe": "The 95% interval covers the disagreement of critics that were fitted to resampled episodes.",
}
NOT_COVERED = "It does not cover an error that they all share, so the true return can lie well outside it."


@dataclass(frozen=True)
class Estimates:
    """Expected discounted returns from the data's start states, in raw units of reward."""

    policies: pd.DataFrame
    """In the order given: each `policy`, its `estimate` from `low` to `high`, whether the data `supported`
    it, its `rank` among those, its share of steps `off_data`, and its `action_error` on held-out episodes."""
    method: Method
    discount: float
    horizon: int
    data_return: float
    """That of the data's own episodes."""

    @property
    def recommended(self) -> str | None:
        """The supported policy with the highest estimate, if there is any."""
        best = self.ranked().iloc[0]
        return str(best["policy"]) if best["supported"] else None

    def to_dict(self) -> dict[str, Any]:
        policies = self.policies.astype(object).where(self.policies.notna(), None).to_dict("records")
        facts = {"recommended": self.recommended, "interval": f"{INTERVALS[self.method]} {NOT_COVERED}"}
        return vars(self) | {"policies": policies} | facts

    def __str__(self) -> str:
        ranked, folder = self.ranked(), self.common_folder()
        size = max(abs(self.data_return), ranked["estimate"].abs().median()) or 1
        number = f"{{:,.{max(0, 3 - math.floor(math.log10(size)))}f}}".format
        names = ranked["policy"].str.removeprefix(folder)
        width = max(len("policy"), names.str.len().max())
        table = pd.DataFrame(
            {
                "rank": ranked["rank"].astype(str).where(ranked["supported"], "unsupported"),
                "policy".ljust(width): names.str.ljust(width),
                "estimate": ranked["estimate"].map(number),
                "95% interval": ranked["low"].map(number) + " to " + ranked["high"].map(number),
                "off the data": ranked["off_data"].map("{:.0%}".format),
                "action error": ranked["action_error"].map("{:.3g}".format),
            }
        )
        caption = (
            f"Estimates by {NAMES[self.method]} of the return over {self.horizon:,} steps, discounted by "
            f"{self.discount:g}. {INTERVALS[self.method]} {NOT_COVERED}"
        )
        lines = [f"In {folder}"] * bool(folder) + [table.to_string(index=False), ""]
        lines += [f"The data's own episodes: {number(self.data_return)}", self._verdict(ranked), ""]
        return "\n".join([*lines, textwrap.fill(caption, 100)])

    def ranked(self) -> pd.DataFrame:
        return self.policies.sort_values(["supported", "estimate"], ascending=False, kind="stable")

    def common_folder(self) -> str:
        """What the policies' names begin with, if there are several."""
        levels = zip(*(name.split(os.sep)[:-1] for name in self.policies["policy"]), strict=False)  # noqa: PTH206
        shared = takewhile(lambda level: len(level) > 1 and len(set(level)) == 1, levels)
        return "".join(level[0] + os.sep for level in shared)

    def _verdict(self, ranked: pd.DataFrame) -> str:
        if self.recommended is None:
            return "No policy is recommended: each leaves the data, so its estimate says little."
        verdict, best = f"Recommended: {self.recommended}", ranked.iloc[0]
        if best["high"] < self.data_return:
            return f"{verdict}, though it seems to be worse than the data"
        return (
            verdict
            if best["low"] > self.data_return
            else f"{verdict}, though it may be no better than the data"
        )
