"""Policy heads. Calling one gives its deterministic action, `[seed, row, action]` in [-1, 1]."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from offbench.nets.axes import MEMBER
from offbench.nets.building import build_network
from offbench.nets.layers import PLAIN, MLPConfig
from offbench.nets.network import Network
from offbench.nets.noise import Noise


def normal_log_density(standardized: Tensor, log_std: Tensor) -> Tensor:
    return -standardized.square() / 2 - log_std - math.log(2 * math.pi) / 2


def one_hot_of_best(scores: Tensor) -> Tensor:
    """Along the last axis. Of equal scores, the first is the best."""
    return (scores.argmax(-1, keepdim=True) == torch.arange(scores.shape[-1], device=scores.device)).float()


class Actor(Network):
    """A network with `heads` outputs for each dimension of the action."""

    heads = 1

    def __init__(
        self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int], style: MLPConfig = PLAIN
    ) -> None:
        super().__init__()
        self.mlp = build_network(noise, (obs_dim, *hidden, self.heads * action_dim), 1, style)

    def outputs(self, obs: Tensor) -> Tensor:
        return self.mlp(obs).squeeze(MEMBER)


class DeterministicActor(Actor):
    def forward(self, obs: Tensor) -> Tensor:
        return self.outputs(obs).tanh()


class CategoricalActor(Actor):
    """For discrete actions. Calling it gives each choice's log probability."""

    def forward(self, obs: Tensor) -> Tensor:
        return self.outputs(obs).log_softmax(-1)

    def sample(self, obs: Tensor, noise: Noise) -> Tensor:
        """One-hot, by the Gumbel-max trick."""
        log_probs = self(obs)
        return one_hot_of_best(log_probs - (-noise.uniform(*log_probs.shape[1:]).log()).log())

    def log_prob(self, obs: Tensor, action: Tensor) -> Tensor:
        return (action * self(obs)).sum(-1)


class GaussianActor(Actor):
    """A normal around a tanh mean, with one deviation for all states. Its samples are clipped."""

    def __init__(
        self, noise: Noise, obs_dim: int, action_dim: int, hidden: Sequence[int], style: MLPConfig = PLAIN
    ) -> None:
        super().__init__(noise, obs_dim, action_dim, hidden, style)
        self.log_std = nn.Parameter(torch.zeros(noise.seeds, 1, action_dim))

    def mean(self, obs: Tensor) -> Tensor:
        return self.outputs(obs).tanh()

    def forward(self, obs: Tensor) -> Tensor:
        return self.mean(obs).clamp(-1, 1)

    def sample(self, obs: Tensor, noise: Noise) -> Tensor:
        mean = self.mean(obs)
        return (mean + self._log_std().exp() * noise.normal_like(mean)).clamp(-1, 1)

    def log_prob(self, obs: Tensor, action: Tensor) -> Tensor:
        log_std = self._log_std()
        return normal_log_density((action - self.mean(obs)) / log_std.exp(), log_std).sum(-1)

    def _log_std(self) -> Tensor:
        return self.log_std.clamp(-20, 2)


class LinearMeanActor(GaussianActor):
    def mean(self, obs: Tensor) -> Tensor:
        return self.outputs(obs)


class UnitGaussianActor(Actor):
    """A normal of deviation 1 around a linear mean."""

    def mean(self, obs: Tensor) -> Tensor:
        return self.outputs(obs)

    def forward(self, obs: Tensor) -> Tensor:
        return self.mean(obs).clamp(-1, 1)


class SquashedGaussianActor(Actor):
    """The tanh of a normal whose mean and deviation depend on the state."""

    heads = 2
    min_log_std = -5

    def forward(self, obs: Tensor) -> Tensor:
        return self.normal(obs)[0].tanh()

    def sample(self, obs: Tensor, noise: Noise, count: int | None = None) -> tuple[Tensor, Tensor]:
        """A reparameterized action and its log density. With `count`, that many: `[seed, count, row]`."""
        mean, log_std = self.normal(obs)
        if count:
            mean, log_std = (each.unsqueeze(1).expand(-1, count, -1, -1) for each in (mean, log_std))
        log_std = log_std.clamp(self.min_log_std, 2)
        standardized = noise.normal_like(mean)
        action = (mean + log_std.exp() * standardized).tanh()
        log_prob = normal_log_density(standardized, log_std) - (1 - action.square() + 1e-6).log()
        return action, log_prob.sum(-1)

    def normal(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log deviation."""
        mean, log_std = self.outputs(obs).chunk(2, -1)
        return mean, log_std
