"""Distillation by name."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np

from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.distillation.methods import MethodLike, find_method, make_subset
from offbench.distillation.request import Budget, Request, Unit
from offbench.distillation.teacher import Teacher, no_values
from offbench.errors import InputError, unknown_name
from offbench.files import PathLike
from offbench.seeding import check_seed, keyed_generator
from offbench.settings import flatten

PolicyLike = PathLike | Callable[[np.ndarray], np.ndarray]


def distill(
    dataset: Dataset | PathLike,
    method: MethodLike,
    *,
    ratio: float | None = None,
    size: int | None = None,
    unit: Unit | None = None,
    min_size: int = 0,
    policy: PolicyLike | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
    env: str | None = None,
    **reading: Any,
) -> Dataset:
    """Keep exactly `size` rows, or the share `ratio` of them, but no fewer than `min_size`.

    `method` is a name, "package.module:function" or a function. `policy` is its teacher, if it consults one:
    a run, a D4RL name or file that stores its behaviour policy, or a function from rows of raw observations
    to raw actions. Without one, a quick BC is fitted to the best tenth of the episodes. `reading` goes to
    `load_dataset`.
    """
    distillation = Distillation(method, Budget(ratio, size, min_size), unit, policy, config)
    seed = check_seed(seed)
    return distillation.apply(load_dataset(dataset, env, **reading), seed)


class Distillation:
    """A method with its budget and settings, all checked."""

    def __init__(
        self,
        method: MethodLike,
        budget: Budget,
        unit: Unit | None,
        policy: PolicyLike | None,
        config: Mapping[str, Any] | None,
    ) -> None:
        self.method, self.budget, self.policy = find_method(method), budget, policy
        self.settings, self.unit = self.method.settings(flatten(config or {})), unit or self.method.unit
        if self.unit not in get_args(Unit):
            raise unknown_name("unit", self.unit, get_args(Unit))
        if policy is not None and not (self.method.needs_teacher or self.method.code):
            raise self._idle_policy()

    @property
    def fits_a_teacher(self) -> bool:
        return self.method.needs_teacher and self.policy is None

    def depends_on_seed(self, data: Dataset) -> bool:
        return self.method.is_random or self.fits_a_teacher or (self.method.needs_teacher and data.discrete)

    def check(self, data: Dataset) -> None:
        self.budget.rows(len(data))
        if (self.unit == "episode" or self.fits_a_teacher) and not data.has_whole_episodes:
            raise InputError(
                f"{self.method.name} needs whole episodes here, and {data.origin.label} has single "
                "transitions. Distill its parent, or make it with --unit episode."
            )

    def apply(self, data: Dataset, seed: int) -> Dataset:
        self.check(data)
        teacher = _OnDemand(self.policy, data, seed)
        request = Request(data, self.budget, self.unit, keyed_generator(seed, "distillation"), teacher)
        subset = make_subset(self.method, request, self.settings, seed)
        if self.policy is not None and teacher.name is None:
            raise self._idle_policy()
        return subset

    def _idle_policy(self) -> InputError:
        return InputError(
            f"The method {self.method.name} uses no policy. Leave it out, or choose the method policy."
        )


class _OnDemand(Teacher):
    """Only a method that consults its teacher waits for torch to load."""

    def __init__(self, policy: PolicyLike | None, dataset: Dataset, seed: int) -> None:
        self._policy, self._dataset, self._seed = policy, dataset, seed
        self._actions: np.ndarray | None = None

    def actions(self) -> np.ndarray:
        from offbench.api.teachers import teacher_actions

        if self._actions is None:
            self._actions, self.name = teacher_actions(self._policy, self._dataset, self._seed)
        return self._actions.copy()

    def values(self, actions: np.ndarray) -> np.ndarray:
        from offbench.api.teachers import teacher_values

        if self._policy is None or callable(self._policy):
            raise no_values()
        values, self.name = teacher_values(self._policy, self._dataset, actions)
        return values
