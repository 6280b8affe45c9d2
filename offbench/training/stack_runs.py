"""The runs of one stack by their slots, with their loggers and callbacks, and which of them still go on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from offbench.engine.engine import Engine
from offbench.errors import TrainingError
from offbench.experiment.options import RunOptions
from offbench.policies.module import PolicyModule
from offbench.runs.folder import Run
from offbench.training.callbacks import Callbacks, Event, Kind
from offbench.training.provenance import peak_memory_mb
from offbench.training.run_logger import RunLogger


class StackRuns:
    """A seed that has ended, or has no run here, keeps its slot unheard, so that the others' bytes stay."""

    def __init__(
        self, runs: Mapping[int, Run], options: RunOptions, engine: Engine, catch_up: Callable[[], None]
    ) -> None:
        self.engine = engine
        self.loggers = {slot: RunLogger(run, options.tensorboard, catch_up) for slot, run in runs.items()}
        self.callbacks = {slot: Callbacks(options.callbacks) for slot in runs}

    @property
    def live(self) -> dict[int, RunLogger]:
        return {slot: logger for slot, logger in self.loggers.items() if logger.record.status == "running"}

    def among(self, slots: Collection[int]) -> dict[int, RunLogger]:
        """Those of them that are still running."""
        return {slot: logger for slot, logger in self.live.items() if slot in slots}

    def folders(self, slots: Collection[int]) -> dict[int, Path]:
        return {slot: logger.run.path for slot, logger in self.among(slots).items()}

    def with_finite_weights(
        self, step: int, slots: Collection[int], finite: Sequence[bool]
    ) -> dict[int, RunLogger]:
        """The others fail."""
        for slot, logger in self.among(slots).items():
            if not finite[slot]:
                logger.fail(f"Its weights were not finite at step {step:,}. Lower the learning rates.")
        return self.among(slots)

    def call_back(self, kind: Kind, slots: Collection[int], policy: PolicyModule) -> None:
        for slot, logger in self.among(slots).items():
            try:
                self.callbacks[slot](Event(kind, logger, policy, slot))
            except TrainingError as error:
                logger.fail(str(error))

    def save_logs(self) -> None:
        for logger in self.live.values():
            logger.record.peak_memory_mb = max(
                logger.record.peak_memory_mb or 0, peak_memory_mb(self.engine.device)
            )
            logger.note_engine(self.engine.describe())
            logger.save()
