"""What is known of one D4RL dataset before its file is opened."""

from dataclasses import dataclass

from offbench.tasks.task import Task


@dataclass(frozen=True)
class Entry:
    path: str
    """Under D4RL's base URL."""
    task: Task
    notes: tuple[str, ...] = ()
    comparable_returns: bool = True
    """Whether the returns of the file's episodes can be set against the reference returns."""
    terminals_end_episodes: bool = True
    largest_move: float | None = None
    has_timeouts: bool = True
    """False where episodes never time out, so that none is to be inferred from the limit."""
