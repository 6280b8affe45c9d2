"""Adam with all of its state in tensors, so that a step can be compiled, captured and saved by seed."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

BETA1 = 0.9


class Adam(nn.Module):
    """PyTorch's defaults. `weight_decay` is AdamW's, and `max_norm` clips each seed's whole gradient.

    The rate rises linearly over `warmup_steps`. Over `decay_steps` it follows a cosine to 0. After those,
    which is when fine-tuning begins, it is back at `lr`.
    """

    count: Tensor

    def __init__(
        self,
        weights: Sequence[Tensor],
        lr: float,
        decay_steps: int | None = None,
        *,
        warmup_steps: int = 0,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__()
        self.lr, self.decay_steps, self.warmup_steps = lr, decay_steps, warmup_steps
        self.weight_decay, self.max_norm, self.beta2, self.epsilon = weight_decay, max_norm, beta2, epsilon
        self.register_buffer("count", weights[0].new_zeros(len(weights[0]), dtype=torch.int64))
        for index, weight in enumerate(weights):
            self.register_buffer(f"mean_{index}", torch.zeros_like(weight))
            self.register_buffer(f"square_{index}", torch.zeros_like(weight))

    def rate(self) -> Tensor | float:
        rate: Tensor | float = self.lr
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
        if self.max_norm:
            norm = torch.stack([gradient.flatten(1).square().sum(1) for gradient in gradients]).sum(0).sqrt()
            shrink = (self.max_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * _per_seed(shrink, gradient) for gradient in gradients]
        for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
            mean, square = getattr(self, f"mean_{index}"), getattr(self, f"square_{index}")
            mean.lerp_(gradient, 1 - BETA1)
            square.mul_(self.beta2).addcmul_(gradient, gradient, value=1 - self.beta2)
            if self.weight_decay:
                weight.mul_(_per_seed(torch.ones_like(epsilon) - rate * self.weight_decay, weight))
            scale = square.sqrt().add_(_per_seed(epsilon, weight)).mul_(_per_seed(inverse_step, weight))
            weight.addcdiv_(mean, scale, value=-1)


def _per_seed(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))
