"""A dynamics model for a user's own loop."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.dynamics.cache import fitted_state
from offbench.dynamics.checks import check_model
from offbench.dynamics.config import DynamicsConfig, RolloutConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.model import Dynamics
from offbench.engine.choice import EngineChoice, Mode, Precision
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.experiment.data_defaults import dynamics_defaults
from offbench.nets.axes import load_slot
from offbench.seeding import check_seed
from offbench.settings import changed, check_keys, flatten
from offbench.terminal import progress_bar

log = logging.getLogger(__name__)

USUAL_EPOCHS = 30


@torch_defaults()
def fit_dynamics(
    dataset: DatasetLike,
    *,
    env: str | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: Precision = "fp32",
    engine: Mode = "auto",
    progress: bool = True,
    **reading: Any,
) -> Dynamics:
    """Fit an ensemble of dynamics models to the rows that have a next observation.

    `config` takes the `dynamics.` settings of `train`, without that prefix. `reading` goes to
    `load_dataset`.
    """
    changes = flatten(config or {})
    check_keys(changes, flatten(DynamicsConfig()), "dynamics")
    settings, seed = changed(DynamicsConfig(), changes), check_seed(seed)
    for key, lacks in RolloutConfig(dynamics=settings).idle_settings().items():
        if key.removeprefix("dynamics.") in changes:
            raise InputError(f"{key} has no effect without {lacks}. Give that, or leave it out.")
    choice = EngineChoice.from_options(device, engine, precision)
    data = load_dataset(dataset, env, **reading)
    settings = changed(settings, dynamics_defaults(data) | changes)
    data.require_rewards("The dynamics model")
    data.require_continuous("The dynamics model")
    check_model(settings, data.observation_dim, data.action_dim)
    likely_updates = min(settings.max_epochs, USUAL_EPOCHS) * len(data) // settings.batch_size
    chosen = choice.engine_for(min(likely_updates, settings.max_updates or likely_updates), is_shipped=True)
    with chosen.running(), progress_bar(visible=progress) as bars:
        bar = bars.add_task("dynamics", total=settings.max_updates)
        state, fit = fitted_state(data, settings, seed, chosen, partial(bars.advance, bar))
    log.info("Dynamics: %s", fit)
    ensemble = build_dynamics(settings, data.observation_dim, data.action_dim, [seed])
    load_slot(ensemble, 0, state)
    return Dynamics(chosen.adopt(ensemble), fit, data, seed)
