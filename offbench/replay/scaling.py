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
    reward_unit: Tensor = torch.ones(1, dtype=torch.float32, device="cpu")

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

    def batch(self, rows: Rows, discount: Tensor | float) -> Batch:
        return Batch(**self.fields(rows, discount))

    def fields(self, rows: Rows, discount: Tensor | float) -> dict[str, Tensor]:
        return {
            "obs": self.observation(rows.obs),
            "action": self.action(rows.action),
            "reward": rows.reward / self.reward_unit[..., 0],
            "next_obs": self.observation(rows.next_obs),
            "terminated": rows.terminated,
            "discount": torch.where(rows.terminated, 0.0, discount),
        }

    def action_error(self, raw: Tensor, logged: Tensor) -> Tensor:
        """The mean squared difference, in the [-1, 1] scale."""
        return (self.action(raw) - self.action(logged)).square().mean()

    def to(self, device: torch.device) -> "Scaling":
        return type(self)(*(tensor.to(device) for tensor in self))

    def slot(self, slot: int) -> "Scaling":
        return type(self)(*(tensor[slot, 0] for tensor in self))

    def _action_range(self) -> tuple[Tensor, Tensor]:
        return (self.action_high + self.action_low) / 2, (self.action_high - self.action_low) / 2


class ChoiceScaling(Scaling):
    """For discrete actions, which an agent sees as one-hot. Both action bounds hold the list of choices."""

    def action(self, raw: Tensor) -> Tensor:
        return (raw == self.action_low).float()

    def raw_action(self, scaled: Tensor) -> Tensor:
        return self.action_low.expand_as(scaled).gather(-1, scaled.argmax(-1, keepdim=True))

    def action_error(self, raw: Tensor, logged: Tensor) -> Tensor:
        """The share of wrong choices."""
        return (raw != logged).float().mean()


def action_scaling(obs_dim: int, bounds: Bounds, discrete: bool = False) -> Scaling:
    """Scales actions, and leaves observations raw."""
    low, high = map(torch.from_numpy, bounds.arrays())
    if discrete:
        low = high = torch.arange(bounds.low[0], bounds.high[0] + 1)
    return (ChoiceScaling if discrete else Scaling)(torch.zeros(obs_dim), torch.ones(obs_dim), low, high)


def fit_scaling(
    observations: np.ndarray, bounds: Bounds, discrete: bool = False, offset_share: float | None = None
) -> Scaling:
    """The published offset drowns very small numbers. `offset_share` limits it, in deviations."""
    mean, std = observations.mean(0, dtype=np.float64), observations.std(0, dtype=np.float64)
    scale = std + STD_OFFSET
    if offset_share is not None:
        only_rounding = std <= np.maximum(1e-12, 1e-7 * np.abs(mean))
        scale = np.where(
            only_rounding, np.maximum(1, np.abs(mean)), np.minimum(scale, (1 + offset_share) * std)
        )
    raw = action_scaling(len(mean), bounds, discrete)
    return raw._replace(obs_mean=torch.tensor(mean).float(), obs_std=torch.tensor(scale).float())


def stack_scalings(scalings: Sequence[Scaling]) -> Scaling:
    return type(scalings[0])(*(torch.stack(tensors).unsqueeze(1) for tensors in zip(*scalings, strict=True)))
