"""The built-in ensemble of Gaussian models (Chua et al., 2018), and the one place that builds an ensemble."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.plain import PlainDynamics
from offbench.nets.initialization import truncated_normal
from offbench.nets.layers import MLP, MLPConfig
from offbench.nets.noise import Noise, Stream

WEIGHT_DECAY = (2.5e-5, 5e-5, 7.5e-5, 7.5e-5, 1e-4)
"""Published for five layers, and interpolated for other depths."""
BOUND_WEIGHT = 0.01


def build_dynamics(
    config: DynamicsConfig, obs_dim: int, action_dim: int, seeds: Sequence[int]
) -> BaseDynamics:
    """Frozen and not yet fitted. Every tensor of its `state_dict()` has the seed first."""
    kind = EnsembleDynamics if config.model == "gaussian" else PlainDynamics
    return kind(config, obs_dim, action_dim, seeds).requires_grad_(False)


class EnsembleDynamics(BaseDynamics):
    def __init__(self, config: DynamicsConfig, obs_dim: int, action_dim: int, seeds: Sequence[int]) -> None:
        stack, outputs = len(seeds), obs_dim + 1
        super().__init__(config, obs_dim, action_dim, seeds)
        self.mlp = MLP(
            Stream(seeds, "dynamics initialization").at(0),
            (obs_dim + action_dim, *config.hidden, 2 * outputs),
            config.members,
            MLPConfig(truncated_normal, activation=silu),
        )
        self.max_log_variance = nn.Parameter(torch.full((stack, 1, 1, outputs), 0.5))
        self.min_log_variance = nn.Parameter(torch.full((stack, 1, 1, outputs), -10.0))
        depths = np.linspace(0, len(WEIGHT_DECAY) - 1, len(self.mlp.layers))
        self.weight_decay = np.interp(depths, range(len(WEIGHT_DECAY)), WEIGHT_DECAY).tolist()

    def forward(self, inputs: Tensor, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        mean, log_variance = self._gaussian(inputs)
        return mean, (log_variance / 2).exp()

    def loss(self, inputs: Tensor, target: Tensor, noise: Noise | None = None) -> Tensor:
        mean, log_variance = self._gaussian(inputs)
        likelihood = ((mean - target).square() * (-log_variance).exp() + log_variance).mean((2, 3)).sum(1)
        bounds = BOUND_WEIGHT * (self.max_log_variance - self.min_log_variance).sum((1, 2, 3))
        decay = sum(
            strength / 2 * layer.get_parameter("weight").square().sum((1, 2, 3))
            for strength, layer in zip(self.weight_decay, self.mlp.layers, strict=True)
        )
        return (likelihood + bounds + decay).unsqueeze(1)

    def member_state(self) -> list[Tensor]:
        return list(self.mlp.parameters())

    def _gaussian(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.mlp(inputs).chunk(2, -1)
        log_variance = self.max_log_variance - softplus(self.max_log_variance - log_variance)
        return mean, self.min_log_variance + softplus(log_variance - self.min_log_variance)
