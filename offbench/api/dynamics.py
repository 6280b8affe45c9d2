"""A dynamics model for a user's own loop."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.dynamics.fit import fit_ensemble
from offbench.dynamics.model import Dynamics
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.devices import find_device
from offbench.engine.engine import Engine
from offbench.errors import InputError
from offbench.files import PathLike
from offbench.seeding import check_seed
from offbench.settings import changed, check_keys, flatten
from offbench.terminal import progress_bar

log = logging.getLogger(__name__)


def fit_dynamics(
    dataset: Dataset | PathLike,
    *,
    env: str | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Dynamics:
    """Fit the probabilistic ensemble to the rows that have a next observation.

    `config` takes the `dynamics.` settings of `train`, without that prefix.
    """
    changes = flatten(config or {})
    check_keys(changes, flatten(DynamicsConfig()), "dynamics")
    settings, seed, engine = changed(DynamicsConfig(), changes), check_seed(seed), Engine(find_device(device))
    data = load_dataset(dataset, env)
    if data.discrete:
        raise InputError(
            f"{data.origin.name} has discrete actions, and the dynamics model needs continuous ones."
        )
    with progress_bar(visible=progress) as bars:
        bar = bars.add_task("dynamics", total=settings.max_updates)
        ensemble, fit = fit_ensemble(data, settings, seed, engine, partial(bars.advance, bar))
    log.info("Dynamics: %s", fit)
    return Dynamics(ensemble, fit, data, seed)
