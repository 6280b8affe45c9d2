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
    chosen, budget, seed = find_method(method), Budget(ratio, size, min_size), check_seed(seed)
    changes = flatten(config or {})
    check_keys(changes, flatten(chosen.defaults), method)
    settings = changed(chosen.defaults, changes)
    unit = unit or chosen.unit
    if unit not in get_args(Unit):
        raise unknown_name("unit", unit, get_args(Unit))
    if policy is not None and not chosen.needs_teacher:
        raise InputError(f"The method {method} uses no policy. Leave it out, or choose the method policy.")

    data = load_dataset(dataset, env, **reading)
    budget.rows(len(data))
    if (unit == "episode" or (chosen.needs_teacher and policy is None)) and not data.has_whole_episodes:
        raise InputError(
            f"{method} needs whole episodes here, and {data.origin.label} has single transitions. "
            "Distill its parent, or make it with --unit episode."
        )
    actions = teacher = None
    if chosen.needs_teacher:
        from offbench.api.teachers import consult_teacher  # Only a teacher needs torch.

        actions, teacher = consult_teacher(policy, data, seed)
    request = Request(data, budget, unit, keyed_generator(seed, "distillation"), actions)
    return make_subset(chosen, request, settings, seed, teacher)
