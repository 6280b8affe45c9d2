"""Distillation by name."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np

from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.distillation.methods import find_method, make_subset
from offbench.distillation.request import Budget, Request, Unit
from offbench.errors import InputError, unknown_name
from offbench.files import PathLike
from offbench.seeding import check_seed, keyed_generator
from offbench.settings import changed, check_keys, flatten


def distill(
    dataset: Dataset | PathLike,
    method: str,
    *,
    ratio: float | None = None,
    size: int | None = None,
    unit: Unit | None = None,
    min_size: int = 0,
    policy: PathLike | Callable[[np.ndarray], np.ndarray] | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
    env: str | None = None,
    **reading: Any,
) -> Dataset:
    """Keep exactly `size` rows, or the share `ratio` of them, but no fewer than `min_size`.

    `policy` is the teacher of the method `policy`: a run, a D4RL name or file that stores its behaviour
    policy, or a function from rows of raw observations to raw actions. Without one, a quick BC is fitted to
    the best tenth of the episodes. `reading` goes to `load_dataset`.
    """
    distillation = Distillation(method, Budget(ratio, size, min_size), unit, policy, config)
    seed = check_seed(seed)
    return distillation.apply(load_dataset(dataset, env, **reading), seed)


class Distillation:
    """A method with its budget and settings, all checked."""

    def __init__(
        self,
        method: str,
        budget: Budget,
        unit: Unit | None,
        policy: PathLike | Callable[[np.ndarray], np.ndarray] | None,
        config: Mapping[str, Any] | None,
    ) -> None:
        self.method, self.budget, self.policy = find_method(method), budget, policy
        changes = flatten(config or {})
        check_keys(changes, flatten(self.method.defaults), method)
        self.settings, self.unit = changed(self.method.defaults, changes), unit or self.method.unit
        if self.unit not in get_args(Unit):
            raise unknown_name("unit", self.unit, get_args(Unit))
        if policy is not None and not self.method.needs_teacher:
            raise InputError(
                f"The method {method} uses no policy. Leave it out, or choose the method policy."
            )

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
        actions = teacher = None
        if self.method.needs_teacher:
            from offbench.api.teachers import consult_teacher  # Only a teacher needs torch.

            actions, teacher = consult_teacher(self.policy, data, seed)
        request = Request(data, self.budget, self.unit, keyed_generator(seed, "distillation"), actions)
        return make_subset(self.method, request, self.settings, seed, teacher)
