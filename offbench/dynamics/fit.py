"""Fitting one seed's ensemble: bootstrap resamples, held-out validation, early stopping and elites."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.best_members import BestMembers
from offbench.dynamics.checkpoint import FitCheckpoint
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.examples import examples, split_rows
from offbench.dynamics.termination import MOST_UPDATES, fit_termination
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs
from offbench.nets.axes import load_slot
from offbench.nets.lengths import any_length
from offbench.nets.noise import Stream
from offbench.nets.per_trial import as_column

PAUSE_EVERY = 100
MIN_PATIENCE_UPDATES = 200
"""The least that an epoch counts for: a small dataset would otherwise stop on its first plateau."""


@dataclass(frozen=True)
class Fit:
    holdout_errors: tuple[float, ...]
    """Each member's mean squared error on held-out (s' - s, r), in the units that it is fitted in."""
    elites: tuple[int, ...]
    holdout_rows: int
    epochs: int
    updates: int
    capped: bool
    """Whether a limit ended the fit before the held-out error stopped improving."""

    def __str__(self) -> str:
        errors = ", ".join(
            f"{error:.3g}{'*' * (member in self.elites)}" for member, error in enumerate(self.holdout_errors)
        )
        ending = "stopped by its cap" if self.capped else "stopped early"
        return (
            f"held-out error by member (* elite): {errors}; {ending}, "
            f"after {self.updates:,} updates in {self.epochs} epochs"
        )


class Fitter:
    """An ensemble with its examples, each member's bootstrap resample of them, and its update."""

    def __init__(
        self,
        dataset: Dataset,
        config: DynamicsConfig,
        seed: int,
        engine: Engine,
        earlier: Mapping[str, Tensor] | None = None,
    ) -> None:
        rows, self.held, self.rng = split_rows(dataset, config, seed)
        self.model = build_dynamics(config, dataset.observation_dim, dataset.action_dim, [seed])
        if earlier:
            load_slot(self.model, 0, earlier)
        self.stream = None if config.is_static else Stream([seed], "dynamics updates", engine.device)
        self.inputs, self.targets = (
            any_length(each.to(engine.device), 0) for each in examples(self.model, dataset, rows, self.held)
        )
        self.model.requires_grad_()
        if self.model.termination:  # It has a fit of its own.
            self.model.termination.requires_grad_(False)
        self.bootstrap = self.rng.integers(self.held, len(rows), (config.members, len(rows) - self.held))
        self.batches = math.ceil(self.bootstrap.shape[1] / config.batch_size)
        self.limit = int(min(config.max_epochs * self.batches, config.max_updates or math.inf))
        lr = as_column([config.lr], engine.device) if config.is_static else config.lr
        engine.adopt(self.model.with_adam(lr, config.lr_decay * self.limit))
        self.order = torch.empty(
            self.batches, config.members, config.batch_size, dtype=torch.int64, device=engine.device
        )
        any_length(self.order, 0)
        self.shuffle()
        self.run = config.usable(engine).prepare(self._update, list(self.model.state_dict().values()))

    def shuffle(self) -> None:
        """Lay out an epoch. Its last batch wraps around, so that shapes stay fixed."""
        places = np.arange(self.order[:, 0].numel())
        padded = self.rng.permuted(self.bootstrap, axis=1).take(places, axis=1, mode="wrap")
        self.order.copy_(torch.from_numpy(padded).unflatten(1, (self.batches, -1)).transpose(0, 1))

    @torch.no_grad()
    def holdout_errors(self) -> Tensor:
        mean, _ = self.model(self.inputs[None, : self.held])
        return (mean[0] - self.targets[: self.held]).square().mean((1, 2))

    def _update(self, number: Tensor, tick: int) -> Outputs:
        picks = self.order.index_select(0, (number.view(1) - 1) % self.order.shape[0])
        noise = self.stream.at(number) if self.stream else None
        self.model.minimize(self.model.loss(self.inputs[picks], self.targets[picks], noise))
        return {}


def fit_ensemble(
    dataset: Dataset,
    config: DynamicsConfig,
    seed: int,
    engine: Engine,
    advance: Callable[[int], None] = lambda updates: None,
    checkpoint: FitCheckpoint | None = None,
    earlier: Mapping[str, Tensor] | None = None,
) -> tuple[BaseDynamics, Fit]:
    """`earlier` is one seed's state from an earlier fit, whose weights this one starts from."""
    fitter = Fitter(dataset, config, seed, engine, earlier)
    model, batches, limit = fitter.model, fitter.batches, fitter.limit
    best = BestMembers(model.member_state())
    patience = math.inf if config.lr_decay else config.patience * max(batches, MIN_PATIENCE_UPDATES)
    state = model.state_dict() | best.state()
    updates = checkpoint.restore(state) if checkpoint else 0
    advance(updates)
    for _ in range(updates // batches):
        fitter.shuffle()
    pauses = (batches, PAUSE_EVERY, checkpoint.every if checkpoint else batches)
    while updates < limit and (updates % batches or best.waited(updates) < patience):
        stop = min(limit, *((updates // period + 1) * period for period in pauses))
        fitter.run(updates, stop)
        advance(stop - updates)
        updates = stop
        if updates % batches == 0 or updates == limit:
            best.consider(fitter.holdout_errors(), updates, config.lr_decay and updates == limit)
            fitter.shuffle()
        if checkpoint:
            checkpoint.offer(state, updates)

    del fitter.run  # It refers back to the fitter, whose copy of the data would then outlive this call.
    best.restore()
    del model.adam
    model.elites.copy_(best.errors.argsort(stable=True)[: config.elites].sort().values)
    if model.termination:
        columns = dataset.observations, dataset.actions.clip(*dataset.action_bounds.arrays())
        inputs = model.standard_inputs(*(torch.tensor(each, device=engine.device) for each in columns))[0]
        cap = config.max_updates or MOST_UPDATES
        fit_termination(model.termination, inputs, dataset.terminated, dataset.rewards, seed, cap)
    fit = Fit(
        holdout_errors=tuple(best.errors.tolist()),
        elites=tuple(model.elites[0].tolist()),
        holdout_rows=fitter.held,
        epochs=math.ceil(updates / batches),
        updates=updates,
        capped=best.waited(updates) < patience,
    )
    return model.requires_grad_(False), fit
