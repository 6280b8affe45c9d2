"""Whether the data has rows like a given state and action."""

import numpy as np
import torch
from torch import Tensor

from offbench.dynamics.support import USUAL_SHARE
from offbench.evaluation.estimation.problem import Problem
from offbench.replay.scaling import fit_scaling
from offbench.seeding import keyed_generator

MOST_ROWS, MOST_QUERIES, CHUNK_ROWS = 50_000, 2000, 250
HARMLESS_DISTANCE = 0.1
"""In deviations. A pair this near to a row is covered, however dense the data is."""


class Neighbours:
    """A pair is far if its nearest fitted row is further than that of nearly every held-out row."""

    def __init__(self, problem: Problem) -> None:
        fitted, held_out, rng = problem.fitted, problem.held_out, keyed_generator(problem.seed, "neighbours")
        rows, queries = (
            rng.permutation(len(fitted))[:MOST_ROWS],
            rng.permutation(len(held_out))[:MOST_QUERIES],
        )
        self.scaling = fit_scaling(fitted.observations, fitted.action_bounds, fitted.discrete, offset_share=0)
        self.discrete = fitted.discrete
        self.action_std = fit_scaling(fitted.actions, fitted.action_bounds, offset_share=0).obs_std
        self.points = self._points(
            torch.tensor(fitted.observations[rows]), torch.tensor(fitted.actions[rows])
        )
        self.held_out = torch.tensor(held_out.observations[queries]), torch.tensor(held_out.actions[queries])
        self.usual = self._distances(*self.held_out).quantile(USUAL_SHARE).clamp(min=HARMLESS_DISTANCE)

    def are_far(self, obs: Tensor, action: Tensor) -> Tensor:
        """For raw `[row, dim]`."""
        return ~(self._distances(obs, action) <= self.usual)

    def _points(self, obs: Tensor, action: Tensor) -> Tensor:
        """The state and the action weigh the same, however many columns each has."""
        action = self.scaling.action(action) if self.discrete else action / self.action_std
        parts = (self.scaling.observation(obs), action)
        return torch.cat([part / np.sqrt(part.shape[1]) for part in parts], 1)

    def _distances(self, obs: Tensor, action: Tensor) -> Tensor:
        chunks = self._points(obs, action).split(CHUNK_ROWS)
        return torch.cat([torch.cdist(chunk, self.points).amin(1) for chunk in chunks])
