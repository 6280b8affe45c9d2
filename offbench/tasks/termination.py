"""Where each environment ends an episode, judged on the raw next observation.

The rules use only operators that NumPy and torch share. They state the healthy range and negate it, so
that NaN counts as a fall.
"""

import math
from collections.abc import Callable
from typing import Any

Rule = Callable[[Any], Any]
"""From observations `[..., dim]` to booleans `[...]`."""


def never(obs: Any) -> Any:
    return obs[..., 0] > math.inf


def hopper(obs: Any) -> Any:
    upright = (obs[..., 0] > 0.7) & (abs(obs[..., 1]) < 0.2)
    return ~(upright & (abs(obs[..., 1:]) < 100).all(-1))


def walker2d(obs: Any) -> Any:
    return ~((obs[..., 0] > 0.8) & (obs[..., 0] < 2.0) & (abs(obs[..., 1]) < 1))


def ant(obs: Any) -> Any:
    return ~((obs[..., 0] >= 0.2) & (obs[..., 0] <= 1.0) & (abs(obs) < math.inf).all(-1))


def pen(obs: Any) -> Any:
    return ~(obs[..., 26] >= 0.075)


RULES: dict[str, Rule] = {"never": never, "hopper": hopper, "walker2d": walker2d, "ant": ant, "pen": pen}
