"""Flow matching (Lipman et al., 2023): a velocity field that carries noise at t = 0 to actions at t = 1."""

import torch
from torch import Tensor

from offbench.nets.actors import Actor, one_hot_of_best
from offbench.nets.noise import Noise


class Field(Actor):
    """A vector of the action's width, from several inputs side by side."""

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.outputs(torch.cat(inputs, -1))


def flow_errors(velocity: Field, obs: Tensor, x_0: Tensor, x_1: Tensor, t: Tensor) -> Tensor:
    """(v(t, s, x_t) − (x_1 − x_0))² in each dimension, on the line from the noise x_0 to the action x_1."""
    x_t = x_0.lerp(x_1, t)  # (1 − t) x_0 + t x_1
    return (velocity(obs, x_t, t) - (x_1 - x_0)).square()


def integrate(velocity: Field, obs: Tensor, x: Tensor, steps: int) -> Tensor:
    """Euler's method from x at t = 0 to an action at t = 1."""
    for step in range(steps):
        x = x + velocity(obs, x, torch.full_like(x[..., :1], step / steps)) / steps
    return x.clamp(-1, 1)


def draw_several(velocity: Field, obs: Tensor, noise: Noise, count: int, width: int, steps: int) -> Tensor:
    """`[seed, count, row, action]`."""
    z = noise.normal(obs.shape[1], count, width).transpose(1, 2)  # By row, as an exported policy takes it.
    return integrate(velocity, obs.repeat(1, count, 1), z.flatten(1, 2), steps).view_as(z)


def best_of(actions: Tensor, values: Tensor) -> Tensor:
    """Each row's action of the highest value, where `values` is `[seed, count, row]`."""
    chosen = one_hot_of_best(values.transpose(1, 2)).transpose(1, 2)
    return (chosen.unsqueeze(-1) * actions).sum(1)
