"""Adam with all of its state in tensors, so that a step can be compiled, captured and saved by seed."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from offbench.nets.lengths import any_count
from offbench.nets.per_trial import aligned, is_on

BETA1 = 0.9
TINY = torch.finfo(torch.float32).tiny
"""Its root vanishes beside epsilon. MKL is seven times as slow at the root of 0, which dead units have."""


class Adam(nn.Module):
    """PyTorch's defaults. `weight_decay` is AdamW's, and `max_norm` clips each seed's whole gradient.

    The rate rises linearly over `warmup_steps`. Over `decay_steps` it follows a cosine to 0. After those,
    which is when fine-tuning begins, it is back at `lr`. That and the other two may be `[seed, 1]`.
    """

    count: Tensor

    def __init__(
        self,
        weights: Sequence[Tensor],
        lr: Tensor | float,
        decay_steps: int | None = None,
        *,
        warmup_steps: int = 0,
        weight_decay: Tensor | float = 0.0,
        max_norm: Tensor | float | None = None,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__()
        self.lr, self.decay_steps, self.warmup_steps = (
            lr,
            any_count(decay_steps or 0),
            any_count(warmup_steps),
        )
        self.weight_decay, self.max_norm, self.beta2, self.epsilon = weight_decay, max_norm, beta2, epsilon
        self.register_buffer("count", weights[0].new_zeros(len(weights[0]), dtype=torch.int64))
        for index, weight in enumerate(weights):
            self.register_buffer(f"mean_{index}", torch.zeros_like(weight))
            self.register_buffer(f"square_{index}", torch.zeros_like(weight))

    def rate(self) -> Tensor | float:
        rate = aligned(self.lr, self.count)
        if self.decay_steps:
            cosine = rate * (1 + torch.cos(math.pi * (self.count / self.decay_steps))) / 2
            rate = torch.where(self.count < self.decay_steps, cosine, rate)
        if self.warmup_steps:
            rate = rate * ((self.count + 1) / self.warmup_steps).clamp(max=1)
        return rate

    @torch.no_grad()
    def step(self, weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
        rate = self.rate()
        self.count.add_(1)
        # Both bias corrections fold into two numbers a seed, which spares a pass over the weights.
        correction = (-torch.expm1(self.count * math.log(self.beta2))).sqrt()
        inverse_step = -torch.expm1(self.count * math.log(BETA1)) / (rate * correction)
        # Stacked, they are computed once: a compiler would otherwise repeat them for every weight.
        epsilon, inverse_step = torch.stack([self.epsilon * correction, inverse_step])
        if self.max_norm is not None and is_on(self.max_norm):
            norm = torch.stack([gradient.flatten(1).square().sum(1) for gradient in gradients]).sum(0).sqrt()
            shrink = (aligned(self.max_norm, norm) / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * aligned(shrink, gradient) for gradient in gradients]
        for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
            mean, square = getattr(self, f"mean_{index}"), getattr(self, f"square_{index}")
            mean.lerp_(gradient, 1 - BETA1)
            square.mul_(self.beta2).addcmul_(gradient, gradient, value=1 - self.beta2)
            if is_on(self.weight_decay):
                decay = rate * aligned(self.weight_decay, epsilon)
                weight.mul_(aligned(torch.ones_like(epsilon) - decay, weight))
            scale = (
                square.clamp(min=TINY)
                .sqrt_()
                .add_(aligned(epsilon, weight))
                .mul_(aligned(inverse_step, weight))
            )
            weight.addcdiv_(mean, scale, value=-1)
