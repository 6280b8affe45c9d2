"""Random tensors from a counter-based hash of (seed, stream, step, position).

There is no generator state, so the draws compile, replay in a CUDA graph, need no checkpoint, and are the
same on every device whichever seeds share the stack.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from offbench.seeding import stream_key

WORD = 2**32 - 1
_TORCH_GENERATORS = threading.RLock()


def _mix(word: Tensor) -> Tensor:
    """A 32-bit bijection, with constants from the hash-prospector project. They never overflow int64."""
    word = ((word ^ (word >> 16)) * 0x21F0AAAD) & WORD
    word = ((word ^ (word >> 15)) * 0x735A2D97) & WORD
    return word ^ (word >> 15)


class Stream:
    """One named source of randomness for each seed of a stack."""

    def __init__(
        self, seeds: Sequence[int], name: str, device: torch.device | str | None = None, worker: int = 0
    ) -> None:
        name = f"{name}, worker {worker}" if worker else name
        self.keys = torch.tensor([stream_key(seed, name) for seed in seeds], device=device)

    def at(self, step: Tensor | int) -> "Noise":
        # Arithmetic on the meta device would import torch's compiler, which takes seconds.
        return Noise(self.keys if self.keys.is_meta else _mix(self.keys ^ step))


class Noise:
    """The random numbers of one step. Each draw is fresh, and has the seed as its first axis."""

    def __init__(self, keys: Tensor) -> None:
        self.keys = keys
        self.drawn = 0

    @property
    def seeds(self) -> int:
        return self.keys.shape[0]

    def fork(self) -> "Noise":
        """Other numbers for the same step. Drawing them leaves this one's draws as they would have been."""
        return Noise(_mix(self.keys ^ WORD))

    def uniform(self, *shape: int) -> Tensor:
        """`[seed, *shape]`, strictly between 0 and 1."""
        return ((self._words(shape) >> 9).float() + 0.5) / 2**23

    def normal(self, *shape: int) -> Tensor:
        """By the Box-Muller transform, whose functions a compiler can vectorize."""
        radius, angle = self.uniform(2, *shape).unbind(1)
        return (-2 * radius.log()).sqrt() * (2 * math.pi * angle).cos()

    def normal_like(self, tensor: Tensor) -> Tensor:
        return self.normal(*tensor.shape[1:])

    def mask(self, share: float, *shape: int) -> Tensor:
        """True with probability `share`. Dropout needs millions, so these are mixed once and not twice."""
        return (_mix(self._positions(shape) ^ self.keys[:, :1]) < round(share * 2**32)).view(
            self.seeds, *shape
        )

    def integers(self, limit: Tensor | int, count: int) -> Tensor:
        """`[seed, count]`, from 0 up to `limit`, which may be `[seed, 1]`. A limit of 0 gives 0."""
        return (self._words((count,)) * limit) >> 32

    def _words(self, shape: tuple[int, ...]) -> Tensor:
        return _mix(_mix(self._positions(shape) ^ self.keys[:, :1]) ^ self.keys[:, 1:]).view(
            self.seeds, *shape
        )

    def _positions(self, shape: tuple[int, ...]) -> Tensor:
        start = self.drawn
        self.drawn = start + math.prod(shape)
        return torch.arange(start, self.drawn, device=self.keys.device)


@contextmanager
def seeded_torch(noise: Noise) -> Iterator[None]:
    """For plain PyTorch code: key torch's own generator by one seed's next draw, and put it back after.

    A process has only one such generator, so threads take turns.
    """
    gpus = [noise.keys.device.index] if noise.keys.is_cuda else []
    seed = int(noise.integers(2**31, 1))
    with _TORCH_GENERATORS, torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield
