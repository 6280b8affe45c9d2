"""Schaul et al., "Prioritized Experience Replay" (2016), in its proportional form and with static steps."""

import math

import torch
from torch import Tensor, nn

from offbench.nets.lengths import any_length
from offbench.nets.noise import Noise
from offbench.replay.stores import of_each_seed

BRANCHES = 16
LEAST_ERROR, MOST_ERROR = 1e-8, 10.0


class Priorities(nn.Module):
    """Trees of sums and of minima over a store's indices. An index with no row has priority 0.

    A node is recomputed from its children and never adjusted, so rounding errors do not build up.
    """

    highest: Tensor

    def __init__(self, seeds: int, size: int, exponent: float, device: torch.device) -> None:
        super().__init__()
        self.exponent, self.depth = exponent, 0
        while not self.depth or size > 1:
            size = math.ceil(size / BRANCHES)
            self.register_buffer(f"sum_{self.depth}", torch.zeros(seeds, size, BRANCHES, device=device))
            self.register_buffer(
                f"min_{self.depth}", torch.full((seeds, size, BRANCHES), math.inf, device=device)
            )
            for tree in self._level(self.depth):
                any_length(tree, 1)
            self.depth += 1
        self.register_buffer("highest", torch.ones(seeds, 1, device=device))

    def admit(self, slot: int, index: Tensor) -> None:
        """New rows get the highest priority so far."""
        self._set(index.unsqueeze(0), self.highest[slot].expand(1, len(index)), slice(slot, slot + 1))

    def refresh(self, index: Tensor, errors: Tensor) -> None:
        priority = errors.nan_to_num(MOST_ERROR).clamp(LEAST_ERROR, MOST_ERROR) ** self.exponent
        # A row that was drawn twice takes the larger of its errors, whichever write lands last.
        priority = (priority.unsqueeze(1) * (index.unsqueeze(1) == index.unsqueeze(2))).amax(2)
        self.highest.copy_(torch.maximum(self.highest, priority.amax(1, keepdim=True)))
        self._set(index, priority, slice(None))

    def pick(self, noise: Noise, size: int, beta: Tensor | float) -> tuple[Tensor, Tensor]:
        """One index from each of `size` equal slices of the total, and its importance weight."""
        sums, minima = self._level(self.depth - 1)
        mass = (torch.arange(size, device=sums.device) + noise.uniform(size)) / size * sums.sum(2)
        index = torch.zeros_like(mass, dtype=torch.int64)
        for depth in reversed(range(self.depth)):
            children = of_each_seed(self._level(depth)[0], index)
            before = children.cumsum(-1) - children
            # The last child that begins by then and is not empty, so that rounding never finds a blank.
            reached = (before <= mass.unsqueeze(-1)) & (children > 0)
            child = (reached * torch.arange(BRANCHES, device=sums.device)).amax(-1, keepdim=True)
            mass, index = mass - before.gather(-1, child)[..., 0], index * BRANCHES + child[..., 0]
        return index, (children.gather(-1, child)[..., 0] / minima.amin(2)) ** -beta

    def _set(self, index: Tensor, priority: Tensor, slots: slice) -> None:
        seeds, total, least = torch.arange(len(index), device=index.device).unsqueeze(1), priority, priority
        for depth in range(self.depth):
            sums, minima = (tree[slots] for tree in self._level(depth))
            index, child = index // BRANCHES, index % BRANCHES
            sums[seeds, index, child], minima[seeds, index, child] = total, least
            total, least = sums[seeds, index].sum(-1), minima[seeds, index].amin(-1)

    def _level(self, depth: int) -> tuple[Tensor, Tensor]:
        return getattr(self, f"sum_{depth}"), getattr(self, f"min_{depth}")
