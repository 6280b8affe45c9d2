"""The dynamics of a stack: fitted once for each seed, kept with each run, then stacked for rollouts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from rich.progress import Progress
from torch import Tensor

from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.cache import fitted_state
from offbench.dynamics.checkpoint import FitCheckpoint
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import Fit
from offbench.engine.engine import Engine
from offbench.errors import TrainingError
from offbench.experiment.config import Trial
from offbench.nets.axes import load_slot
from offbench.nets.tensor_files import load_if_sound, save_tensors
from offbench.runs.folder import DYNAMICS, UNFINISHED_FIT
from offbench.training.run_logger import RunLogger

log = logging.getLogger(__name__)

MOST_LOST_UPDATES = 5000


def fit_stack_dynamics(
    trials: Sequence[Trial], loggers: Mapping[int, RunLogger], engine: Engine, progress: Progress
) -> BaseDynamics | None:
    """None where the run has no offline rollouts."""
    config = trials[0].config
    if not (config.settings.rollouts and config.experiment.steps):
        return None
    dynamics, data = config.settings.rollouts.dynamics, config.observed
    stacked = build_dynamics(
        dynamics, data.observation_dim, data.action_dim, [trial.seed for trial in trials]
    )
    fits: dict[tuple[int, str], tuple[dict[str, Tensor], Fit]] = {}
    for slot, logger in loggers.items():
        folder, trial = logger.run.path, trials[slot]
        if (found := load_if_sound(folder / DYNAMICS, Fit)) is None:
            try:
                shared = trial.seed, trial.config.experiment.dataset.fingerprint
                found = fits[shared] = fits.get(shared) or _fit(trial, dynamics, folder, engine, progress)
            except TrainingError as error:
                logger.fail(str(error))
                continue
            save_tensors(folder / DYNAMICS, *found)
        state, fit = found
        (folder / UNFINISHED_FIT).unlink(missing_ok=True)
        load_slot(stacked, slot, state)
        logger.record.dynamics = asdict(fit)
        logger.save()
        log.info("%s dynamics: %s", logger.name, fit)
    return engine.adopt(stacked)


def _fit(
    trial: Trial, dynamics: DynamicsConfig, folder: Path, engine: Engine, progress: Progress
) -> tuple[dict[str, Tensor], Fit]:
    checkpoint = FitCheckpoint(folder / UNFINISHED_FIT, min(trial.config.checkpoint_every, MOST_LOST_UPDATES))
    bar = progress.add_task(f"dynamics, seed {trial.seed}", total=dynamics.max_updates)
    try:
        advance, refit = partial(progress.advance, bar), trial.config.options.force
        return fitted_state(
            trial.training_data(), dynamics, trial.seed, engine, advance, checkpoint, refit=refit
        )
    finally:
        progress.remove_task(bar)
