"""Where a dynamics model has data to stand on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.examples import split_rows
from offbench.dynamics.penalties import ensemble_std

USUAL_SHARE = 0.99
RANGE_MARGIN = 0.1
HARMLESS_DISAGREEMENT = 0.05
"""In deviations of a step's change. Without it, a near-perfect model would still doubt its worst rows."""


@dataclass(frozen=True)
class Support:
    model: BaseDynamics
    low: Tensor
    high: Tensor
    """The range of the data's states, widened by a margin, `[seed, 1, obs]`."""
    usual_disagreement: Tensor
    """`[seed, 1]`: what the members' disagreement stays below on nearly all of the fit's held-out rows."""

    @classmethod
    @torch.no_grad()
    def of(
        cls, model: BaseDynamics, config: DynamicsConfig, datasets: Iterable[Dataset], seeds: Sequence[int]
    ) -> "Support":
        """`datasets` has what each seed's model was fitted on."""
        limits, usual = [], []
        for slot, (dataset, seed) in enumerate(zip(datasets, seeds, strict=True)):
            states = (dataset.observations, dataset.next_observations[dataset.has_next_observation])
            low, high = (
                np.min([each.min(0) for each in states], 0),
                np.max([each.max(0) for each in states], 0),
            )
            margin = np.where(high > low, RANGE_MARGIN * (high - low), np.inf)
            limits.append(np.array([low - margin, high + margin], np.float32))
            rows, held, _ = split_rows(dataset, config, seed)
            actions = dataset.actions[rows[:held]].clip(*dataset.action_bounds.arrays())
            obs, action = (
                torch.tensor(each, device=model.elites.device)
                for each in (dataset.observations[rows[:held]], actions)
            )
            disagreement = ensemble_std(*model.standardized(*model.predict(obs, action)))[slot]
            usual.append(
                disagreement.quantile(USUAL_SHARE).clamp(min=config.standardize * HARMLESS_DISAGREEMENT)
            )
        low, high = torch.tensor(np.stack(limits), device=model.elites.device).split(1, 1)
        return cls(model, low, high, torch.stack(usual).unsqueeze(1))

    def leaves(self, obs: Tensor, mean: Tensor, std: Tensor) -> Tensor:
        """Which rows are off the data, `[seed, row]`, given the model's raw predictions for them."""
        is_unsure = ensemble_std(*self.model.standardized(mean, std)) > self.usual_disagreement
        return is_unsure | ((obs < self.low) | (obs > self.high)).any(-1)
