"""Raw transitions as they are stored, and batches as agents see them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from offbench.data.dataset import Dataset


class Batch(NamedTuple):
    """Tensors `[row, ...]`, and `[seed, row, ...]` inside an agent.

    Actions are scaled to [-1, 1], and observations are normalized if that was asked for. `discount` is γ,
    or 0 on a terminal row, so a TD target is `reward + discount * next_value`.
    """

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor
    discount: Tensor


class Rows(NamedTuple):
    """Transitions in raw units. Packed, each is one line of a table, so that sampling is one gather."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor

    def pack(self) -> Tensor:
        scalars = torch.stack([self.reward, self.terminated.to(self.reward.dtype)], -1)
        return torch.cat([self.obs, self.next_obs, self.action, scalars], -1)


def packed_width(obs_dim: int, action_dim: int) -> int:
    return 2 * obs_dim + action_dim + 2


def unpack(table: Tensor, obs_dim: int) -> Rows:
    return Rows(
        obs=table[..., :obs_dim],
        next_obs=table[..., obs_dim : 2 * obs_dim],
        action=table[..., 2 * obs_dim : -2],
        reward=table[..., -2],
        terminated=table[..., -1] > 0,
    )


def pack_dataset(dataset: Dataset) -> Tensor:
    columns = (
        dataset.observations,
        dataset.next_observations,
        dataset.actions,
        dataset.rewards,
        dataset.terminated,
    )
    return torch.from_numpy(np.column_stack(columns))


def as_float_tensor(values: ArrayLike | Tensor, device: torch.device) -> Tensor:
    tensor = values.detach() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, np.float32))
    return tensor.to(device, torch.float32)
