"""A stretch of training, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from offbench.nets.noise import Noise
from offbench.replay.rows import Batch


class RowSource(nn.Module):
    """Makes new rows every `period` updates. As with an agent, its `state_dict()` is checkpointed by seed."""

    period: int

    def refresh(self, step: int) -> None:
        raise NotImplementedError

    def metrics(self) -> dict[str, Tensor]:
        """Values to log, each `[seed, 1]`."""
        return {}


@dataclass(frozen=True)
class Phase:
    steps: int
    sample: Callable[[Noise], Batch]
    sources: tuple[RowSource, ...] = ()
