"""What a reader may be told about a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Columns = Mapping[str, str | Sequence[str]]
"""From a field, such as `rewards`, to the names that it has in a log or an NPZ file."""


@dataclass(frozen=True)
class ReadOptions:
    time_limit: int | None = None
    discrete: bool | None = None
    """None leaves it to the file."""
    columns: Columns = field(default_factory=dict)
    d4rl_compat: bool = False
    terminals_end_episodes: bool = True
    has_timeouts: bool = True
    """False where episodes are known to end at terminals only, so that no timeout is to be inferred."""
    largest_move: float | None = None
    """A longer move of the first two observation columns is a reset that the flags missed."""


DEFAULTS = ReadOptions()
