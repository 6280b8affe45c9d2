"""Networks that estimate values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.nets.axes import MEMBER
from offbench.nets.building import build_network
from offbench.nets.layers import PLAIN, MLPConfig
from offbench.nets.network import Network
from offbench.nets.noise import Noise


def expectile_loss(u: Tensor, expectile: Tensor | float) -> Tensor:
    """|τ − 1(u < 0)| u²."""
    return torch.where(u < 0, 1 - expectile, expectile) * u.square()


class Critics(Network):
    """An ensemble of Q(s, a)."""

    def __init__(
        self,
        noise: Noise,
        obs_dim: int,
        action_dim: int,
        hidden: Sequence[int],
        members: int = 2,
        style: MLPConfig = PLAIN,
    ) -> None:
        super().__init__()
        self.mlp = build_network(noise, (obs_dim + action_dim, *hidden, 1), members, style)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        """`[seed, member, row]`."""
        return self.mlp(torch.cat([obs, action], -1)).squeeze(-1)

    def first(self, obs: Tensor, action: Tensor) -> Tensor:
        """`[seed, row]`, computing only the first member."""
        return self.mlp(torch.cat([obs, action], -1), members=1).flatten(1)

    def of_each(self, obs: Tensor, actions: Tensor) -> Tensor:
        """From several actions a state, `[seed, count, row, action]`, to `[seed, member, count, row]`."""
        obs = obs.unsqueeze(1).expand(-1, actions.shape[1], -1, -1)
        return self(obs.flatten(1, 2), actions.flatten(1, 2)).unflatten(2, actions.shape[1:3])

    def with_slopes(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and each member's gradient at the action, which a loss may depend on in turn."""
        # The zero gives each member its own differentiable copy: `requires_grad_` cannot be compiled.
        obs, action = (each.unsqueeze(MEMBER).expand(-1, self.mlp.members, -1, -1) for each in (obs, action))
        action = action + 0 * self.weights()[-1].flatten(1)[:, :1, None, None]
        values = self(obs, action)
        return values, torch.autograd.grad(values.sum(), action, create_graph=True)[0]


class ChoiceCritics(Critics):
    """For discrete actions, with an output for each. An action is one-hot, or the chance of each choice."""

    def __init__(
        self, noise: Noise, obs_dim: int, choices: int, hidden: Sequence[int], members: int, style: MLPConfig
    ) -> None:
        Network.__init__(self)
        self.mlp = build_network(noise, (obs_dim, *hidden, choices), members, style)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return (self.of_choices(obs) * action.unsqueeze(MEMBER)).sum(-1)

    def of_choices(self, obs: Tensor) -> Tensor:
        """`[seed, member, row, choice]`."""
        return self.mlp(obs)


class StateValue(Network):
    """V(s), as `[seed, row]`."""

    def __init__(self, noise: Noise, obs_dim: int, hidden: Sequence[int], style: MLPConfig = PLAIN) -> None:
        super().__init__()
        self.mlp = build_network(noise, (obs_dim, *hidden, 1), 1, style)

    def forward(self, obs: Tensor) -> Tensor:
        return self.mlp(obs).flatten(1)
