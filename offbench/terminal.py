"""Progress bars and notes share one console on standard error, so that neither garbles the other."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar(count: ProgressColumn | None = None, *, visible: bool = True) -> Progress:
    """A bar that shows in a terminal or a notebook, and leaves nothing in a log file."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        count or MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (visible and (console.is_terminal or console.is_jupyter)),
    )
