"""The description of a run, and a trial of it with one seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from offbench.agents.base import Agent, Setup, has_users_code
from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.experiment.history import with_history
from offbench.experiment.options import RunOptions
from offbench.experiment.settings import Settings
from offbench.experiment.start.point import StartingPoint
from offbench.runs.folder import run_path
from offbench.runs.record import DataSource, Experiment
from offbench.schedule import Schedule
from offbench.seeding import keyed_generator
from offbench.settings import has_plugin, share_of


@dataclass(frozen=True)
class RunConfig:
    """All that training needs, validated and resolved. `configure` makes one."""

    experiment: Experiment
    """The part that decides the result, as `run.json` holds it. Its `key` is the run's identity."""
    options: RunOptions
    settings: Settings
    dataset: Dataset
    """It has no rows in a run that is online from the start."""
    simulator: dict[str, str] | None
    """The simulator's versions, or None where none is used."""
    data_warnings: tuple[str, ...]
    notes: tuple[str, ...]
    data_source: DataSource | None = None
    arguments: tuple[str, ...] | None = None
    """Those of the `offbench train` command that asks for this run, if one can."""
    start: StartingPoint | None = None

    @cached_property
    def key(self) -> str:
        return self.experiment.key

    @cached_property
    def observed(self) -> Dataset:
        """The dataset as the agent and the dynamics model see it."""
        return with_history(self.dataset, self.settings.history.history)

    @cached_property
    def shared(self) -> tuple[object, ...]:
        """What the trials of a stack must agree on."""
        options = replace(self.options, config={})
        start = self.experiment.earlier_updates, self.experiment.online_rows
        return self.experiment.agent, self.settings.shared(), options, len(self.observed), start

    @property
    def checkpoint_every(self) -> int:
        return self.options.checkpoint_every or max(1000, self.experiment.total_steps // 20)

    @property
    def updates(self) -> int:
        return self.updates_by(self.experiment.total_steps)

    def updates_by(self, step: int) -> int:
        return min(step, self.experiment.steps) + self.online_updates_by(step - self.experiment.steps)

    def online_updates_by(self, step: int) -> int:
        online = self.settings.online
        return self._update_rate.total(online.random_steps or 0, step) if online else 0

    @cached_property
    def _update_rate(self) -> Schedule:
        assert self.settings.online
        return Schedule.parse(self.settings.online.updates_per_step, self.experiment.online_steps)

    @property
    def is_static(self) -> bool:
        """Whether its update can be compiled or captured."""
        traits, rollouts = self.settings.agent_class.traits(), self.settings.rollouts
        calls_plain_model = traits.draws_from_model and rollouts and not rollouts.dynamics.is_static
        return traits.static and self.experiment.workers == 1 and not calls_plain_model

    @property
    def is_shipped(self) -> bool:
        """Whether its updates and rollouts run none of the user's code."""
        return not (has_users_code(self.settings.agent_class) or has_plugin(self.settings))

    @property
    def usable_rows(self) -> np.ndarray:
        """Which rows the agent can learn from."""
        bootstraps = self.settings.agent_class.traits().bootstraps
        return self.observed.has_target if bootstraps else np.ones(len(self.observed), bool)

    def agent_setup(self, seeds: tuple[int, ...]) -> Setup:
        data, bounds = self.observed, self.experiment.action_bounds
        return Setup(
            data.observation_dim,
            bounds.choices if data.discrete else data.action_dim,
            seeds,
            self.experiment.schedule_steps,
            data.discrete,
            data.observation_layout,
            data.task.pending_width if data.task else 0,
            history=self.settings.history.history,
        )


@dataclass(frozen=True)
class Trial:
    """A stack is a tuple of these."""

    config: RunConfig
    seed: int

    def path(self, out: Path) -> Path:
        return run_path(out, self.config.experiment, self.seed)

    def stacks_with(self, other: "Trial") -> bool:
        """Trials of one stack may differ in their seed, their per-trial settings and their choice of rows."""
        return self.config.shared == other.config.shared

    def held_out(self) -> np.ndarray:
        """Which rows stay out of training. Agents with the same seed hold out the same."""
        return held_out_rows(self.config.observed, self.config.experiment.holdout, self.seed)

    def training_data(self) -> Dataset:
        """All that the normalizer and the dynamics are fitted on."""
        dataset = self.config.observed
        return dataset.select(np.flatnonzero(~self.held_out())) if self.config.experiment.holdout else dataset

    def sampled_rows(self) -> np.ndarray:
        return np.flatnonzero(self.config.usable_rows & ~self.held_out())

    def log_weights(self) -> np.ndarray:
        """Of the sampled rows. Held-out episodes have no say in them."""
        weights = self.config.settings.weighting.log_weights(self.training_data())
        return weights[self.config.usable_rows[~self.held_out()]]


def build_agent(trials: Sequence[Trial], device: torch.device | None = None) -> Agent:
    """Its per-trial settings are on `device` already. Its weights are not."""
    first, configs = trials[0].config, [trial.config.settings.agent for trial in trials]
    setup = first.agent_setup(tuple(trial.seed for trial in trials))
    return first.settings.agent_class.for_trials(configs, setup, device)


def held_out_rows(dataset: Dataset, share: float, seed: int) -> np.ndarray:
    if not share:
        return np.zeros(len(dataset), bool)
    episodes = np.unique(dataset.episode)
    if len(episodes) < 2:
        raise InputError(f"{dataset.origin.label} has one episode, so none can be held out. Drop --holdout.")
    count = min(max(1, share_of(len(episodes), share)), len(episodes) - 1)
    return np.isin(dataset.episode, keyed_generator(seed, "holdout").choice(episodes, count, replace=False))
