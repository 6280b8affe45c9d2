"""A job's rows and environment, with the slow checks that every job on them shares."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from offbench.api import going_online, preflight
from offbench.api.datasets import load_dataset
from offbench.data.dataset import Dataset
from offbench.data.summary import list_warnings
from offbench.errors import InputError
from offbench.files import PathLike
from offbench.runs.record import DatasetRecord
from offbench.tasks.task import legacy_name


@dataclass(frozen=True)
class Opened:
    data: Dataset
    """With its action bounds fixed. It has no rows in a run that is online from the start."""
    warnings: tuple[str, ...]
    """Those that loading gave."""
    notes: tuple[str, ...]
    _simulators: dict[tuple[bool, bool], Any] = field(default_factory=dict)

    @cached_property
    def record(self) -> DatasetRecord:
        data = self.data
        fingerprint = data.fingerprint if len(data) else hashlib.sha256(data.origin.name.encode()).hexdigest()
        return DatasetRecord(data.origin, fingerprint, len(data), data.mean_return)

    def simulator(self, is_used: bool, required: bool) -> tuple[dict[str, str] | None, list[str]]:
        if (is_used, required) not in self._simulators:
            self._simulators[is_used, required] = preflight.find_simulator(self.data, is_used, required)
        return self._simulators[is_used, required]


@dataclass(frozen=True)
class Source:
    """Nothing is read until it is first needed."""

    dataset: Dataset | PathLike | None
    env: str | None = None
    legacy: bool = False
    action_bounds: tuple[float, float] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    _online: dict[tuple[tuple[int, int], bool], Opened] = field(default_factory=dict, init=False)

    @cached_property
    def rows(self) -> Dataset:
        assert self.dataset is not None
        return load_dataset(self.dataset, self._env, **self.reading)

    def of_subset(self, subset: Dataset) -> "Source":
        """A subset carries its parent's environment already."""
        return Source(subset, None, self.legacy, self.action_bounds)

    def open(self, agent: str, delays: tuple[int, int], augment: bool) -> Opened:
        if self.dataset is not None:
            if any(delays):
                raise InputError("A dataset's rows have no delay. Leave out the dataset or the delays.")
            return self._offline
        if (delays, augment) not in self._online:
            data = self._on_backend(going_online.no_rows(agent, self._env, delays, augment))
            self._online[delays, augment] = Opened(preflight.with_bounds(data, self.action_bounds), (), ())
        return self._online[delays, augment]

    @cached_property
    def _offline(self) -> Opened:
        data = self._on_backend(self.rows)
        known, bounded = list_warnings(data), preflight.with_bounds(data, self.action_bounds)
        return Opened(
            bounded, tuple(known), tuple(each for each in list_warnings(bounded) if each not in known)
        )

    @property
    def _env(self) -> str | None:
        return legacy_name(self.env) if self.env and self.legacy else self.env

    def _on_backend(self, data: Dataset) -> Dataset:
        if not self.legacy:
            return data
        if data.task is None:
            raise InputError(f"{data.origin.name} has no environment. Name an old gym one with --env.")
        return replace(data, task=data.task.on_legacy_backend())
