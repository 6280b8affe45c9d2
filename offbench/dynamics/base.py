"""What the fit, the rollouts and the diagnosis need from an ensemble of dynamics models."""

from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.termination import TerminationModel
from offbench.nets.axes import MEMBER
from offbench.nets.network import Network
from offbench.nets.noise import Noise


class BaseDynamics(Network):
    """Each member models the outcome (s' - s, r). `noise` is for members that draw."""

    input_mean: Tensor
    input_std: Tensor
    state_low: Tensor
    state_high: Tensor
    """A state outside these limits has diverged."""
    elites: Tensor
    outcome_mean: Tensor
    outcome_std: Tensor
    """It is 0 for a column that never varies, which is then predicted exactly."""
    reward_unit: Tensor
    """What a penalty of 1 costs, `[seed, 1]`. Only a model that `standardizes` has these three."""
    is_raw = False
    """Its members take and give raw units in any case, as those with known physics must."""

    def __init__(self, config: DynamicsConfig, obs_dim: int, action_dim: int, seeds: Sequence[int]) -> None:
        super().__init__()
        stack, self.standardizes = len(seeds), config.standardize
        self.register_buffer("input_mean", torch.zeros(stack, 1, obs_dim + action_dim))
        self.register_buffer("input_std", torch.ones(stack, 1, obs_dim + action_dim))
        self.register_buffer("state_low", torch.zeros(stack, 1, obs_dim))
        self.register_buffer("state_high", torch.zeros(stack, 1, obs_dim))
        self.register_buffer("elites", torch.arange(config.elites).repeat(stack, 1))
        if config.standardize:
            self.register_buffer("outcome_mean", torch.zeros(stack, 1, 1, obs_dim + 1))
            self.register_buffer("outcome_std", torch.ones(stack, 1, 1, obs_dim + 1))
            self.register_buffer("reward_unit", torch.ones(stack, 1))
        self.termination = TerminationModel(obs_dim + action_dim, seeds) if config.learn_termination else None

    def forward(self, inputs: Tensor, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        """Every member's mean and deviation of its `targets`, each `[seed, member, row, obs + 1]`."""
        raise NotImplementedError

    def loss(self, inputs: Tensor, target: Tensor, noise: Noise | None = None) -> Tensor:
        """`[seed, 1]`: the sum of the members' losses, each on its own rows."""
        raise NotImplementedError

    def member_state(self) -> list[Tensor]:
        """The tensors that each member has to itself, `[seed, member, ...]`."""
        raise NotImplementedError

    def inputs(self, obs: Tensor, action: Tensor) -> Tensor:
        if not self.is_raw:
            return self.standard_inputs(obs, action)
        raw = torch.cat([obs, action], -1)
        return raw.view(-1, *raw.shape[-2:])

    def standard_inputs(self, obs: Tensor, action: Tensor) -> Tensor:
        return (torch.cat([obs, action], -1) - self.input_mean) / self.input_std

    def targets(self, outcomes: Tensor) -> Tensor:
        """What one seed's members learn, for raw `[row, obs + 1]`."""
        if self.is_raw or not self.standardizes:
            return outcomes
        return ((outcomes - self.outcome_mean) * self._per_deviation())[0, 0]

    def predict(self, obs: Tensor, action: Tensor, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        """`forward`, from raw rows to raw outcomes."""
        mean, std = self(self.inputs(obs, action), noise)
        if self.is_raw or not self.standardizes:
            return mean, std
        return self.outcome_mean + self.outcome_std * mean, self.outcome_std * std

    def standardized(self, mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
        """Raw predictions, in the units that penalties are measured in."""
        if not self.standardizes:
            return mean, std
        return (mean - self.outcome_mean) * self._per_deviation(), std * self._per_deviation()

    def ending(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The learned probability that each raw row is terminal, and its reward if it is."""
        assert self.termination is not None
        return self.termination(self.standard_inputs(obs, action))

    def of_elites(self, values: Tensor) -> Tensor:
        return values.take_along_dim(self.elites[:, :, None, None], MEMBER)

    def draw_next_obs(self, obs: Tensor, action: Tensor, noise: Noise, draws: int) -> Tensor:
        """`[seed, elite, draw, row, obs]`."""
        mean, std = (self.of_elites(each)[:, :, None, :, :-1] for each in self.predict(obs, action, noise))
        return obs[:, None, None] + mean + std * noise.normal(mean.shape[MEMBER], draws, *obs.shape[1:])

    def _per_deviation(self) -> Tensor:
        return torch.where(self.outcome_std > 0, 1 / self.outcome_std, 0)
