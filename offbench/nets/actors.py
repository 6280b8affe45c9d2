"""Policy heads. Calling one gives its deterministic action, `[seed, row, action]` in [-1, 1]."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from offbench.nets.axes import MEMBER
from offbench.nets.layers import MLP
from offbench.nets.network import Network
from offbench.nets.noise import Noise


def _normal_log_density(standardized: Tensor, log_std: Tensor) -> Tensor:
    return -standardized.square() / 2 - log_std - math.log(2 * math.pi) / 2


class DeterministicActor(Network):
    def __init__(self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.mlp = MLP(noise, (obs_dim, *hidden, action_dim))

    def forward(self, obs: Tensor) -> Tensor:
        return self.mlp(obs).squeeze(MEMBER).tanh()


class CategoricalActor(DeterministicActor):
    """For discrete actions. Calling it gives each choice's log probability."""

    def forward(self, obs: Tensor) -> Tensor:
        return self.mlp(obs).squeeze(MEMBER).log_softmax(-1)


class GaussianActor(DeterministicActor):
    """A normal around a tanh mean, with one deviation for all states."""

    def __init__(self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int]) -> None:
        super().__init__(noise, obs_dim, action_dim, hidden)
        self.log_std = nn.Parameter(torch.zeros(noise.seeds, 1, action_dim))

    def log_prob(self, obs: Tensor, action: Tensor) -> Tensor:
        log_std = self.log_std.clamp(-20, 2)
        return _normal_log_density((action - self(obs)) / log_std.exp(), log_std).sum(-1)


class SquashedGaussianActor(Network):
    """The tanh of a normal whose mean and deviation depend on the state."""

    def __init__(self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.mlp = MLP(noise, (obs_dim, *hidden, 2 * action_dim))

    def forward(self, obs: Tensor) -> Tensor:
        return self._normal(obs)[0].tanh()

    def sample(self, obs: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """A reparameterized action and its log density."""
        mean, log_std = self._normal(obs)
        standardized = noise.normal_like(mean)
        action = (mean + log_std.exp() * standardized).tanh()
        log_prob = _normal_log_density(standardized, log_std) - (1 - action.square() + 1e-6).log()
        return action, log_prob.sum(-1)

    def _normal(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.mlp(obs).squeeze(MEMBER).chunk(2, -1)
        return mean, log_std.clamp(-5, 2)
