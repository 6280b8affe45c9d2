"""A stretch of training, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import nn

from offbench.engine.stepping import Outputs
from offbench.replay.sampler import Sampler


class RowSource(nn.Module):
    """Makes rows every `period` steps of its phase, from the step `start` on.

    As with an agent, its `state_dict()` is checkpointed by seed.
    """

    period: int
    start = 0

    def __init__(self) -> None:
        super().__init__()
        self.failures: dict[int, str] = {}
        """Why a slot cannot go on."""

    def refresh(self, step: int) -> Outputs | None:
        """Any values that it returns, each `[seed, 1]`, are logged and checkpointed with the agent's."""
        raise NotImplementedError

    def metrics(self, slot: int) -> dict[str, float]:
        return {}

    def warning(self, slot: int, step: int, metrics: Mapping[str, float]) -> tuple[str, str] | None:
        """What is amiss, in words that never change, and then the evidence and the remedy."""
        return None

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Phase:
    """An offline phase's steps are updates, and an online one's are the environment's."""

    steps: int
    sample: Sampler
    sources: dict[str, RowSource] = field(default_factory=dict)
    """They are refreshed in this order, and checkpointed under these names."""
    updates_by: Callable[[int], int] = int
    """How many updates are due by a step of the phase."""
