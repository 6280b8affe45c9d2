"""The methods by name, and the subset that one of them picks."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offbench.data.dataset import Dataset
from offbench.distillation import best, policy, random
from offbench.distillation.request import Request, Unit
from offbench.errors import unknown_name
from offbench.origin import Selection
from offbench.settings import flatten


@dataclass(frozen=True)
class Method:
    name: str
    select: Callable[[Request, Any], np.ndarray]
    defaults: Any
    unit: Unit
    needs_teacher: bool = False
    is_random: bool = False

    @property
    def description(self) -> str:
        return inspect.getdoc(inspect.getmodule(self.select)) or ""


METHODS = {
    method.name: method
    for method in (
        Method("random", random.select, random.Settings(), "transition", is_random=True),
        Method("best", best.select, best.Settings(), "episode"),
        Method("policy", policy.select, policy.Settings(), "transition", needs_teacher=True),
    )
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]


def make_subset(method: Method, request: Request, settings: Any, seed: int, teacher: str | None) -> Dataset:
    parent = request.dataset
    subset = replace(parent, parent_outcomes=parent.outcomes).select(method.select(request, settings))
    if request.unit == "episode":
        subset = subset.with_closed_episodes()
    selection = Selection(
        method=method.name,
        unit=request.unit,
        rows=len(subset),
        seed=seed,
        parent_rows=len(parent),
        parent_fingerprint=parent.fingerprint,
        settings=flatten(settings),
        teacher=teacher,
    )
    return replace(subset, origin=replace(parent.origin, selections=(*parent.origin.selections, selection)))
