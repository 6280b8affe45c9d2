"""Networks that estimate values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.nets.layers import MLP
from offbench.nets.network import Network
from offbench.nets.noise import Noise


class Critics(Network):
    """An ensemble of Q(s, a)."""

    def __init__(
        self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int], members: int = 2
    ) -> None:
        super().__init__()
        self.mlp = MLP(noise, (obs_dim + action_dim, *hidden, 1), members)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        """`[seed, member, row]`."""
        return self.mlp(torch.cat([obs, action], -1)).squeeze(-1)

    def first(self, obs: Tensor, action: Tensor) -> Tensor:
        """`[seed, row]`, computing only the first member."""
        return self.mlp(torch.cat([obs, action], -1), members=1).flatten(1)


class StateValue(Network):
    """V(s), as `[seed, row]`."""

    def __init__(self, noise: Noise, obs_dim: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.mlp = MLP(noise, (obs_dim, *hidden, 1))

    def forward(self, obs: Tensor) -> Tensor:
        return self.mlp(obs).flatten(1)
