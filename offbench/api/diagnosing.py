"""The diagnosis of a dynamics model: a new one, or a run's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from offbench.api.dynamics import fit_dynamics
from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.data.dataset import Dataset
from offbench.dynamics.checks import check_parts
from offbench.dynamics.config import PENALTY_KINDS, DynamicsConfig, RolloutConfig
from offbench.dynamics.diagnosis import Diagnosis
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import Fit
from offbench.dynamics.model import Dynamics
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.experiment.config import held_out_rows
from offbench.experiment.data_defaults import dynamics_defaults
from offbench.experiment.history import history_of, with_history
from offbench.files import PathLike, as_path
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.tensor_files import load_tensors
from offbench.plugins import Plugin
from offbench.runs.folder import DYNAMICS, Run, open_single_run
from offbench.seeding import check_seed
from offbench.settings import Count, Fraction, changed, checked, flatten, restored

DEFAULT_HOLDOUT = 0.1


def diagnose_dynamics(
    dataset: DatasetLike,
    run: PathLike | None = None,
    *,
    horizon: int = 10,
    holdout: float | None = None,
    config: Mapping[str, Any] | None = None,
    seed: int | None = None,
    env: str | None = None,
    device: str = "auto",
    **reading: Any,
) -> Diagnosis:
    """Fit an ensemble on all but the share `holdout` of the episodes, and measure it on those.

    With `run`, take that model-based run's own ensemble, and the episodes that it held out. `config` takes
    the settings of `fit_dynamics`, and a `penalty_kind` of your own to measure beside the built-in ones.
    """
    horizon = checked("horizon", horizon, Count)
    changes = {key.removeprefix("dynamics."): value for key, value in flatten(config or {}).items()}
    penalty = PENALTY_KINDS.resolve(changes.pop("penalty_kind", "aleatoric"))
    if run is not None:
        model_class = changes.pop("model", None)
        if changes or holdout is not None or seed is not None:
            raise InputError(
                "A run's ensemble is already fitted. Leave out --holdout and --seed, and --set only "
                "dynamics.model or penalty_kind."
            )
        model, held_out = _of_run(
            open_single_run(as_path(run)), load_dataset(dataset, env, **reading), model_class
        )
        return model.diagnose(held_out, horizon, penalty_kind=penalty)
    share = checked("holdout", DEFAULT_HOLDOUT if holdout is None else holdout, Fraction)
    if not share:
        raise InputError("A diagnosis needs episodes that the model never saw. Give a --holdout above 0.")
    data, seed = load_dataset(dataset, env, **reading), check_seed(seed or 0)
    data, held = data.with_bounds(data.action_bounds), held_out_rows(data, share, seed)
    changes = dynamics_defaults(data) | changes
    if isinstance(penalty, Plugin):
        settings = RolloutConfig(penalty=1, penalty_kind=penalty, dynamics=changed(DynamicsConfig(), changes))
        check_parts(settings, data.observation_dim, data.action_dim)
    model = fit_dynamics(data.select(np.flatnonzero(~held)), config=changes, seed=seed, device=device)
    return model.diagnose(data.select(np.flatnonzero(held)), horizon, penalty_kind=penalty)


@torch_defaults()
def _of_run(run: Run, dataset: Dataset, model_class: object) -> tuple[Dynamics, Dataset]:
    experiment = run.record.experiment
    if not (run.path / DYNAMICS).exists():
        raise InputError(f"{run.path} has no fitted dynamics. Give a model-based run.")
    if dataset.fingerprint != experiment.dataset.fingerprint:
        raise InputError(
            f"{run.path} was trained on other data, {experiment.dataset.origin.label}. Give that."
        )
    if not run.record.holdout_episodes:
        raise InputError(f"{run.path} saw every episode. Train it with --holdout, or leave out --run.")
    dataset = with_history(dataset, history_of(experiment))
    config = restored(DynamicsConfig(), experiment.config, {"dynamics.model": model_class}, "dynamics.")
    ensemble = build_dynamics(config, dataset.observation_dim, dataset.action_dim, [run.seed])
    state, fit = load_tensors(run.path / DYNAMICS, Fit)
    if _shapes(state) != _shapes(slot_state(ensemble, 0)):
        raise InputError(
            f"The fitted tensors of {run.path} do not fit this model. Give the class that it was trained "
            f"with, {experiment.config.get('dynamics.model')}."
        )
    load_slot(ensemble, 0, state)
    held = dataset.select(np.flatnonzero(np.isin(dataset.episode, run.record.holdout_episodes)))
    return Dynamics(ensemble, fit, dataset, run.seed), held.with_bounds(experiment.action_bounds)


def _shapes(state: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in state.items()}
