"""Each seed's running mean and deviation of what it has seen."""

import torch
from torch import Tensor, nn


class RunningStatistics(nn.Module):
    """Calling it standardizes. It starts at mean 0 and deviation 1."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, seeds: int, width: int, least_std: float) -> None:
        super().__init__()
        self.least_std = least_std
        self.register_buffer("mean", torch.zeros(seeds, 1, width))
        self.register_buffer("variance", torch.ones(seeds, 1, width))
        self.register_buffer("count", torch.zeros(seeds, 1, 1, dtype=torch.int64))

    @property
    def std(self) -> Tensor:
        return self.variance.sqrt().clamp(min=self.least_std)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def absorb(self, values: Tensor, rate: float | None = None) -> None:
        """Give `[seed, row, width]` the weight `rate`, or with none, weigh every row so far alike."""
        self.count += values.shape[1]
        share = values.shape[1] / self.count if rate is None else rate
        shift = values.mean(1, keepdim=True) - self.mean
        self.mean += share * shift
        spread = values.var(1, correction=0, keepdim=True)
        self.variance.copy_((1 - share) * (self.variance + share * shift.square()) + share * spread)
