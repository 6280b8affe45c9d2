"""A module that owns its optimizer and, if asked, its target copy."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from offbench.nets.adam import Adam
from offbench.nets.per_trial import aligned


class Network(nn.Module):
    target: Self
    share: Callable[[Sequence[Tensor]], Sequence[Tensor]] | None = None
    """Averages gradients with other workers'."""

    def with_target(self) -> Self:
        """Add `target`, a copy that follows by `update_target`. Call it before `with_adam`."""
        self.target = copy.deepcopy(self).requires_grad_(False)
        return self

    def with_adam(self, lr: Tensor | float, decay_steps: int | None = None, **options: Any) -> Self:
        self.adam = Adam(self.weights(), lr, decay_steps, **options)
        return self

    def weights(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.requires_grad]

    def minimize(self, loss: Tensor) -> None:
        """Step this network alone on each seed's mean of a `[seed, row]` loss."""
        gradients = self.gradients(loss)
        self.adam.step(self.weights(), self.share(gradients) if self.share else gradients)

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        assert loss.ndim == 2, "a loss is [seed, row]"
        return torch.autograd.grad(loss.mean(1).sum(), self.weights())

    @torch.no_grad()
    def update_target(self, tau: Tensor | float) -> None:
        for target, weight in zip(self.target.parameters(), self.weights(), strict=True):
            target.lerp_(weight, aligned(tau, weight))


class Multiplier(Network):
    """A positive number for each seed, learned by its logarithm. Calling it gives it with no gradient."""

    def __init__(self, seeds: int, log: float = 0.0, limit: float | None = None) -> None:
        super().__init__()
        self.log = nn.Parameter(torch.full((seeds, 1), log))
        self.limit = limit

    def forward(self) -> Tensor:
        value = self.log.detach().exp()
        return value if self.limit is None else value.clamp(max=self.limit)
