"""Where a goal-conditioned environment's goals lie in its flat observations."""

from itertools import accumulate
from typing import NamedTuple

from offbench.tasks.layout import Layout


class Goals(NamedTuple):
    achieved: slice
    desired: slice


def find_goals(layout: Layout | None) -> Goals | None:
    parts = layout or ()
    ends = accumulate(width for _, width in parts)
    columns = {key: slice(end - width, end) for (key, width), end in zip(parts, ends, strict=True)}
    if not {"achieved_goal", "desired_goal"} <= columns.keys():
        return None
    return Goals(columns["achieved_goal"], columns["desired_goal"])
