"""What is to be trained, checked and resolved before any work starts."""

from dataclasses import dataclass

import numpy as np

from offbench.agents.base import Agent, AgentConfig, Setup, TDConfig
from offbench.data.dataset import Dataset
from offbench.dynamics.settings import Imagination
from offbench.errors import InputError
from offbench.runs.record import Experiment
from offbench.seeding import keyed_generator
from offbench.settings import share_of


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    agent_class: type[Agent]
    config: AgentConfig
    imagination: Imagination | None
    dataset: Dataset
    checkpoint_every: int
    simulator: dict[str, str] | None
    """The simulator's versions, or None where nothing is evaluated."""
    notes: tuple[str, ...]

    def build_agent(self, seeds: tuple[int, ...]) -> Agent:
        data, bounds = self.dataset, self.experiment.action_bounds
        outputs = bounds.choices if data.discrete else data.action_dim
        setup = Setup(data.observation_dim, outputs, seeds, self.experiment.steps, data.discrete)
        return self.agent_class(self.config, setup)

    def held_out(self, seed: int) -> np.ndarray:
        """Which rows this seed keeps out of training. Agents with the same seed hold out the same."""
        if not self.experiment.holdout:
            return np.zeros(len(self.dataset), bool)
        episodes = np.unique(self.dataset.episode)
        if len(episodes) < 2:
            raise InputError(
                f"{self.dataset.origin.label} has one episode, so none can be held out. Drop --holdout."
            )
        count = min(max(1, share_of(len(episodes), self.experiment.holdout)), len(episodes) - 1)
        return np.isin(
            self.dataset.episode, keyed_generator(seed, "holdout").choice(episodes, count, replace=False)
        )

    def seen(self, seed: int) -> Dataset:
        """All that this seed's normalizer and dynamics are fitted on."""
        return (
            self.dataset.select(np.flatnonzero(~self.held_out(seed)))
            if self.experiment.holdout
            else self.dataset
        )

    def sampled_rows(self, seed: int) -> np.ndarray:
        usable = self.dataset.has_target if isinstance(self.config, TDConfig) else True
        return np.flatnonzero(usable & ~self.held_out(seed))
