"""The dynamics of a stack: fitted one seed at a time, kept with each run, then stacked for rollouts."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial

from rich.progress import Progress

from offbench.dynamics.cache import fitted_state
from offbench.dynamics.ensemble import Ensemble
from offbench.dynamics.fit import Fit
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.engine import Engine
from offbench.errors import TrainingError
from offbench.nets.axes import load_slot
from offbench.nets.tensor_files import load_tensors, save_tensors
from offbench.runs.folder import DYNAMICS
from offbench.training.job import Job
from offbench.training.journal import Journal

log = logging.getLogger(__name__)


def stacked_dynamics(
    job: Job,
    config: DynamicsConfig,
    seeds: tuple[int, ...],
    journals: Mapping[int, Journal],
    engine: Engine,
    progress: Progress,
) -> Ensemble:
    stacked = Ensemble(config, job.dataset.observation_dim, job.dataset.action_dim, seeds).requires_grad_(
        False
    )
    for slot, journal in journals.items():
        path, seed = journal.run.path / DYNAMICS, seeds[slot]
        if not path.exists():
            bar = progress.add_task(f"dynamics, seed {seed}", total=config.max_updates)
            try:
                state, fit = fitted_state(
                    job.seen(seed),
                    config,
                    seed,
                    engine,
                    partial(progress.advance, bar),
                )
            except TrainingError as error:
                journal.fail(str(error))
                continue
            finally:
                progress.remove_task(bar)
            save_tensors(path, state, fit)
        state, fit = load_tensors(path, Fit)
        load_slot(stacked, slot, state)
        journal.record.dynamics = asdict(fit)
        log.info("Seed %d dynamics: %s", seed, fit)
    return engine.adopt(stacked)
