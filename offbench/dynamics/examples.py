"""From a dataset to what an ensemble is fitted on: its rows, their statistics, and its inputs and targets."""

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.data.units import deviations, reward_unit
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import DynamicsConfig
from offbench.errors import InputError
from offbench.seeding import keyed_generator

MAX_HOLDOUT = 1000
MIN_ROWS = 5
"""A fifth of the rows is held out, and that must be at least one."""
DIVERGENCE_FACTOR = 10
"""A state has diverged once it is this many times further from the data's mean than any real one."""


def check_fittable(rows: int, name: str) -> None:
    if rows < MIN_ROWS:
        raise InputError(
            f"{name} has {rows} rows with a next observation, and a dynamics model needs at least "
            f"{MIN_ROWS}. Use more data."
        )


def split_rows(
    dataset: Dataset, config: DynamicsConfig, seed: int
) -> tuple[np.ndarray, int, np.random.Generator]:
    """The ensemble's rows, shuffled; how many of the first are held out; and the fit's generator."""
    usable = dataset.has_next_observation
    # A learned termination predicts the terminal rewards, which the ensemble would count a second time.
    if config.learn_termination and (usable & ~dataset.terminated).sum() >= MIN_ROWS:
        usable = usable & ~dataset.terminated
    rng = keyed_generator(seed, "dynamics fit")
    rows = rng.permutation(np.flatnonzero(usable))
    check_fittable(len(rows), dataset.origin.label)
    return rows, min(len(rows) // 5, MAX_HOLDOUT), rng


def examples(model: BaseDynamics, dataset: Dataset, rows: np.ndarray, held: int) -> tuple[Tensor, Tensor]:
    """Set the model's statistics from all but the first `held` rows. Return its inputs and its targets."""
    obs, next_obs = dataset.observations[rows], dataset.next_observations[rows]
    action = dataset.actions[rows].clip(*dataset.action_bounds.arrays())
    outcomes = np.column_stack([next_obs - obs, dataset.rewards[rows]])
    training = np.column_stack([obs[held:], action[held:]])
    mean, std = training.mean(0, dtype=np.float64), training.std(0, dtype=np.float64)
    center = mean[: dataset.observation_dim]
    extremes = np.array([obs.min(0), obs.max(0), next_obs.min(0), next_obs.max(0)])
    reach = DIVERGENCE_FACTOR * np.abs(extremes - center).max(0)

    if model.standardizes:
        sizes = np.r_[np.abs(extremes).max(0), np.abs(outcomes[:, -1]).max()]
        _set(model.outcome_mean, outcomes[held:].mean(0, dtype=np.float64))
        _set(model.outcome_std, deviations(outcomes[held:], sizes))
        model.reward_unit.fill_(reward_unit(dataset.rewards))
        std = np.where(deviations(training, np.abs(mean)) > 0, std, np.maximum(1, np.abs(mean)))
        reach = np.where(deviations(obs, np.abs(center)) > 0, reach, np.maximum(reach, std[: len(center)]))
    else:
        std = np.where(std < 1e-12, 1, std)
        reach = np.maximum(reach, 1)  # This leaves a constant column room for the model's own noise.
    _set(model.input_mean, mean)
    _set(model.input_std, std)
    _set(model.state_low, center - reach)
    _set(model.state_high, center + reach)

    inputs = model.inputs(torch.from_numpy(obs), torch.from_numpy(action))[0]
    return inputs, model.targets(torch.from_numpy(outcomes))


def _set(buffer: Tensor, values: np.ndarray) -> None:
    buffer.copy_(torch.from_numpy(values))
