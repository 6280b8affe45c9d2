"""What one seed writes down while it trains."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from offbench.runs.evaluations import summarize_by_step
from offbench.runs.folder import EpisodeResult, Run
from offbench.runs.record import Status
from offbench.tasks.vector_env import Episode
from offbench.training.tensorboard import TensorBoardLog

log = logging.getLogger(__name__)


class RunLogger:
    def __init__(self, run: Run, tensorboard: bool, catch_up: Callable[[], None]) -> None:
        """`catch_up` writes down the evaluations that are still under way, as it must before a failure."""
        self.run, self.record, self._catch_up = run, run.record, catch_up
        self.setting = f" ({run.record.experiment.changes})" if run.record.stack_keys else ""
        """What tells it from the other trials of its seed, in a stack of several settings."""
        self.name = f"Seed {run.seed}{self.setting}"
        self.tensorboard = TensorBoardLog(run) if tensorboard else None
        self.episodes, self.metrics = run.read_evaluations(), run.read_metrics()
        self.wants_to_stop = False
        self.own_metrics = {"step"}
        """The names that training logs, which a callback may not take."""
        self._began = time.monotonic() - run.record.seconds

    def rewind(self, step: int) -> None:
        """Forget what came after the checkpoint that training goes on from."""
        self.episodes = [episode for episode in self.episodes if step and episode.step <= step]
        self.metrics = [line for line in self.metrics if step and line["step"] <= step]
        self.record.step = step
        if self.tensorboard:
            self.tensorboard.restart()

    def log_metrics(self, step: int, values: Mapping[str, float], is_own: bool = True) -> None:
        if not self.metrics or self.metrics[-1]["step"] != step:
            self.metrics.append({"step": step})
        self.metrics[-1] |= values
        self.record.last_metrics |= {name: value for name, value in values.items() if math.isfinite(value)}
        broken = [name for name, value in values.items() if not math.isfinite(value)]
        if is_own:
            self.own_metrics.update(values)
        if broken and is_own:
            self.fail(
                f"{broken[0]} was {values[broken[0]]} at step {step:,}. "
                "Check the learning rates and the data's scale."
            )

    def log_evaluation(self, step: int, episodes: Sequence[Episode]) -> None:
        self.episodes += [
            EpisodeResult(step, each.number, each.total_reward, each.length, each.success)
            for each in episodes
        ]

    def mean_returns(self) -> dict[int, float]:
        return {
            step: each.mean_return or 0.0 for step, each in summarize_by_step(self.episodes, None).items()
        }

    def best_step(self) -> int | None:
        """That of the highest score, or else of the highest return. A tie goes to the earlier."""
        by_step = summarize_by_step(self.episodes, self.record.experiment.task)
        return max(
            by_step, key=lambda step: (by_step[step].score or 0, by_step[step].mean_return), default=None
        )

    def note_engine(self, engine: dict[str, Any]) -> None:
        if engine != self.record.engine:
            self.record.notes.append(
                f"The engine fell back from {self.record.engine['mode']} to {engine['mode']}."
            )
            self.record.engine = engine

    def warn_once(self, problem: str, details: str) -> None:
        if not any(note.startswith(problem) for note in self.record.notes):
            self.record.notes.append(f"{problem}. {details}")
            log.warning("%s: %s", self.name, self.record.notes[-1])

    def fail(self, reason: str) -> None:
        self._catch_up()
        if self.record.status != "running":  # One of those evaluations failed first.
            return
        log.error("%s failed. %s", self.name, reason)
        self.record.error = reason
        self.save("failed")

    def save(self, status: Status = "running") -> None:
        self.run.write_evaluations(self.episodes)
        self.run.write_metrics(self.metrics)
        if self.tensorboard:
            self.tensorboard.show(self.metrics, self.episodes, is_last=status != "running")
        self.record.status, self.record.seconds = status, round(time.monotonic() - self._began, 3)
        self.run.save_record()
