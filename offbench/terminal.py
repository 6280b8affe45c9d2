"""Progress bars and notes share one console on standard error, so that neither garbles the other."""

import io
import time
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

REFRESHES_PER_SECOND = 2

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _NotebookProgress(Progress):
    """It redraws one output of the cell. rich's own display would need ipywidgets."""

    _output: Any = None
    _drawn_at = 0.0

    def start(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def stop(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)

    def advance(self, *arguments: Any, **options: Any) -> None:
        super().advance(*arguments, **options)
        self.refresh()

    def update(self, *arguments: Any, **options: Any) -> None:
        super().update(*arguments, **options)
        self.refresh()

    def refresh(self) -> None:
        if self._output and self.tasks and time.monotonic() > self._drawn_at + 1 / REFRESHES_PER_SECOND:
            self._drawn_at = time.monotonic()
            # The notebook's own console would add an empty output to the cell, even while it is captured.
            text = io.StringIO()
            Console(file=text, force_jupyter=False, force_terminal=True).print(self.get_renderable())
            self._output.update({"text/plain": text.getvalue()}, raw=True)


def progress_bar(
    count: ProgressColumn | None = None, *, visible: bool = True, pace_over: float = 60
) -> Progress:
    """A bar that shows in a terminal or a notebook, and leaves nothing in a log file.

    The time left follows the pace of the last `pace_over` seconds.
    """
    return (_NotebookProgress if visible and console.is_jupyter else Progress)(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        count or MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=REFRESHES_PER_SECOND,
        speed_estimate_period=pace_over,
        redirect_stdout=False,
        disable=not (visible and (console.is_terminal or console.is_jupyter)),
    )
