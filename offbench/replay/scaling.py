"""The one transform between raw units and an agent's. Storage stays raw: this applies on the way out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from offbench.replay.rows import Batch, Rows
from offbench.tasks.task import Bounds

STD_OFFSET = 1e-3


class Scaling(NamedTuple):
    """Tensors `[dim]`, or `[seed, 1, dim]` once stacked."""

    obs_mean: Tensor
    obs_std: Tensor
    action_low: Tensor
    action_high: Tensor

    def observation(self, raw: Tensor) -> Tensor:
        return (raw - self.obs_mean) / self.obs_std

    def raw_observation(self, scaled: Tensor) -> Tensor:
        return scaled * self.obs_std + self.obs_mean

    def action(self, raw: Tensor) -> Tensor:
        center, radius = self._action_range()
        return ((raw - center) / torch.where(radius > 0, radius, 1)).clamp(-1, 1)

    def raw_action(self, scaled: Tensor) -> Tensor:
        center, radius = self._action_range()
        return (center + radius * scaled).clamp(self.action_low, self.action_high)

    def batch(self, rows: Rows, discount: float) -> Batch:
        return Batch(
            obs=self.observation(rows.obs),
            action=self.action(rows.action),
            reward=rows.reward,
            next_obs=self.observation(rows.next_obs),
            terminated=rows.terminated,
            discount=torch.where(rows.terminated, 0.0, discount),
        )

    def to(self, device: torch.device) -> "Scaling":
        return Scaling(*(tensor.to(device) for tensor in self))

    def slot(self, slot: int) -> "Scaling":
        return Scaling(*(tensor[slot, 0] for tensor in self))

    def _action_range(self) -> tuple[Tensor, Tensor]:
        return (self.action_high + self.action_low) / 2, (self.action_high - self.action_low) / 2


def action_scaling(obs_dim: int, bounds: Bounds) -> Scaling:
    """Scales actions, and leaves observations raw."""
    low, high = torch.tensor([bounds.low, bounds.high], dtype=torch.float32)
    return Scaling(torch.zeros(obs_dim), torch.ones(obs_dim), low.clone(), high.clone())


def fit_scaling(observations: np.ndarray, bounds: Bounds) -> Scaling:
    mean, std = observations.mean(0, dtype=np.float64), observations.std(0, dtype=np.float64)
    return action_scaling(len(mean), bounds)._replace(
        obs_mean=torch.tensor(mean).float(), obs_std=torch.tensor(std + STD_OFFSET).float()
    )


def stack_scalings(scalings: Sequence[Scaling]) -> Scaling:
    return Scaling(*(torch.stack(tensors).unsqueeze(1) for tensors in zip(*scalings, strict=True)))
