"""A user's own code at each log, evaluation and checkpoint of a run."""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal

from offbench.errors import TrainingError, WriteError
from offbench.plugins import Plugin
from offbench.policies.files import copy_policy
from offbench.policies.module import PolicyModule
from offbench.policies.policy import Policy
from offbench.runs.folder import Run
from offbench.training.run_logger import RunLogger

Kind = Literal["log", "evaluation", "checkpoint"]


class Event:
    """What a callback is given. Each seed has its own, and `run` is that seed's."""

    kind: Kind
    step: int
    seed: int
    run: Run

    def __init__(self, kind: Kind, logger: RunLogger, policy: PolicyModule, slot: int) -> None:
        self.kind, self.step, self.seed, self.run = kind, logger.record.step, logger.record.seed, logger.run
        self._logger, self._policy, self._slot = logger, policy, slot

    @property
    def metrics(self) -> dict[str, float]:
        """The latest value of each loss and of each recorded metric."""
        return dict(self._logger.record.last_metrics)

    @property
    def returns(self) -> dict[int, float]:
        """The mean return of every evaluation so far, by step."""
        return self._logger.mean_returns()

    @cached_property
    def policy(self) -> Policy:
        """A copy of this seed's policy as it stands now, on the CPU."""
        return Policy(copy_policy(self._policy, self._slot))

    def record(self, name: str, value: Any) -> None:
        """Add a number to this step's line of `metrics.csv`."""
        if not isinstance(name, str) or name in self._logger.own_metrics:
            raise ValueError(f"a metric cannot be named {name!r}: give text that offbench does not log")
        self._logger.log_metrics(self.step, {name: float(value)}, is_own=False)

    def stop(self) -> None:
        """End this seed's run at this step. It is evaluated and saved as a finished run is."""
        self._logger.wants_to_stop = True


class Callbacks:
    """Those of one seed. A class is built once for each, so that seeds share no state."""

    def __init__(self, plugins: Iterable[Plugin]) -> None:
        self._plugins = list(plugins)
        self._built: dict[int, Any] = {}
        self._own: list[Callable[[Event], object]] = []

    def add(self, callback: Callable[[Event], object]) -> None:
        """One of offbench's own, which changes no result. It comes last, and sees what the others record."""
        self._own.append(callback)

    def __call__(self, event: Event) -> None:
        for number, plugin in enumerate(self._plugins):
            try:
                if number not in self._built:
                    self._built[number] = plugin.target() if inspect.isclass(plugin.target) else plugin.target
                self._built[number](event)
            except WriteError:
                raise
            except Exception as error:
                raise TrainingError(
                    f"The callback {plugin.name} raised {error!r} at step {event.step:,}. A callback takes "
                    "one argument, the event. Mend it, and run this again."
                ) from error
        for callback in self._own:
            callback(event)
