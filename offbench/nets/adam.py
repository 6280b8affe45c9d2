"""Adam with all of its state in tensors, so that a step can be compiled, captured and saved by seed."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam(nn.Module):
    """PyTorch's defaults. With `decay_steps` the rate follows a cosine to 0, and stays there."""

    count: Tensor

    def __init__(self, weights: Sequence[Tensor], lr: float, decay_steps: int | None = None) -> None:
        super().__init__()
        self.lr, self.decay_steps = lr, decay_steps
        self.register_buffer("count", weights[0].new_zeros(len(weights[0]), dtype=torch.int64))
        for index, weight in enumerate(weights):
            self.register_buffer(f"mean_{index}", torch.zeros_like(weight))
            self.register_buffer(f"square_{index}", torch.zeros_like(weight))

    def rate(self) -> Tensor | float:
        if self.decay_steps is None:
            return self.lr
        return self.lr * (1 + torch.cos(math.pi * (self.count / self.decay_steps).clamp(max=1))) / 2

    @torch.no_grad()
    def step(self, weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
        rate = self.rate()
        self.count.add_(1)
        # Both bias corrections fold into two numbers a seed, which spares a pass over the weights.
        correction = (-torch.expm1(self.count * math.log(BETA2))).sqrt()
        inverse_step = -torch.expm1(self.count * math.log(BETA1)) / (rate * correction)
        # Stacked, they are computed once: a compiler would otherwise repeat them for every weight.
        epsilon, inverse_step = torch.stack([EPSILON * correction, inverse_step])
        for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
            mean, square = getattr(self, f"mean_{index}"), getattr(self, f"square_{index}")
            per_seed = (-1, *[1] * (weight.ndim - 1))
            mean.lerp_(gradient, 1 - BETA1)
            square.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
            scale = square.sqrt().add_(epsilon.view(per_seed)).mul_(inverse_step.view(per_seed))
            weight.addcdiv_(mean, scale, value=-1)
