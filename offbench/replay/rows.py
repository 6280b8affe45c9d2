"""Raw transitions as they are stored, and batches as agents see them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from offbench.data.dataset import Dataset

_UNASKED = cast(Tensor, None)


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Tensors `[row, ...]`, and `[seed, row, ...]` inside a stacked agent.

    Actions are scaled to [-1, 1], and observations are normalized if that was asked for. `discount` is γ,
    γ^k over k steps, or 0 on a terminal row, so a TD target is `reward + discount * next_value`.

    The fields after `weight` are None, or 1, unless the agent names them in `needs`.
    """

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor
    discount: Tensor
    weight: Tensor | float = 1.0
    """What to multiply a row's TD loss by, to undo prioritized sampling."""

    reward_unit: Tensor | float = 1.0
    """What `standardize_rewards` has divided the rewards by."""
    next_action: Tensor = _UNASKED
    """The action logged at `next_obs`, where `has_next_action`, which comes with it."""
    has_next_action: Tensor = _UNASKED
    return_to_go: Tensor = _UNASKED
    """By the agent's discount, or undiscounted if it has none. It is -inf on a row that is not logged."""
    is_real: Tensor = _UNASKED
    """False on imagined rows."""
    imagined_next_obs: Tensor = _UNASKED
    """Draws from each elite of the dynamics model, `[seed, elite, draw, row, obs]`."""
    true_obs: Tensor = _UNASKED
    """Under a delay, the state in which the action took effect. It comes with `true_next_obs`."""
    true_next_obs: Tensor = _UNASKED
    timestep: Tensor = _UNASKED
    valid: Tensor = _UNASKED
    """In a batch of sequences, whose fields are `[seed, row, step, ...]`: false on the padding."""
    action_chunk: Tensor = _UNASKED
    """The `n_step` actions from the row on, `[seed, row, step, action]`. It comes with `valid`."""
    goal: Tensor = _UNASKED
    """A state for the policy to reach, scaled as an observation is."""
    value_goal: Tensor = _UNASKED
    """The goal that `reward` and `discount` refer to."""

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **{name: change(value) for name, value in tensors.items()})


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
