"""Where a run's rows and environment come from. Many runs share one source, and so its slow work."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from offbench.catalog.loading import SOURCES, load_dataset
from offbench.catalog.lookup import find_task
from offbench.data.assembly import empty_dataset
from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.runs.record import DatasetRecord, DataSource
from offbench.tasks.environments import check_playable, simulator_versions
from offbench.tasks.goals import find_goals
from offbench.tasks.registration import env_code
from offbench.tasks.task import Bounds, legacy_name


@dataclass(frozen=True)
class RunData:
    dataset: Dataset
    """With its action bounds fixed, so that a part of it has the same ones."""
    warnings: tuple[str, ...] = ()
    """Those that loading gave."""
    notes: tuple[str, ...] = ()

    @cached_property
    def record(self) -> DatasetRecord:
        data = self.dataset
        fingerprint = data.fingerprint if len(data) else hashlib.sha256(data.origin.name.encode()).hexdigest()
        return DatasetRecord(data.origin, fingerprint, len(data), data.mean_return)

    @cached_property
    def reading(self) -> dict[str, Any]:
        """How the rows were read, where neither their fingerprint nor their task shows it."""
        data, names = self.dataset, dict(self.dataset.column_names)
        if data.observation_layout and not (data.task and data.task.observation_layout):
            names["observation_keys"] = tuple(f"{key}:{width}" for key, width in data.observation_layout)
        either_kind = data.task is None and data.action_dim == 1 and not (data.actions % 1).any()
        return {"discrete": data.discrete if either_kind else None, "column_names": names or None}

    @cached_property
    def simulator(self) -> dict[str, str] | InputError:
        """Its versions, or the reason why it cannot be played."""
        assert self.dataset.task
        try:
            check_playable(self.dataset.task)
        except InputError as error:
            return error
        return simulator_versions(self.dataset.task)

    @cached_property
    def env_code(self) -> str | None:
        return env_code(self.dataset.task.env_id) if self.dataset.task else None


@dataclass(frozen=True)
class Source:
    """Nothing is read until it is first needed."""

    dataset: Any
    """Whatever `load_dataset` takes, or None for a run that is online from the start."""
    env: str | None = None
    legacy: bool = False
    action_bounds: Any = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    _online: dict[tuple[int, int, bool], RunData] = field(default_factory=dict, init=False)

    @cached_property
    def rows(self) -> Dataset:
        return load_dataset(self.dataset, self.env_name, **self.reading)

    @property
    def named(self) -> DataSource | None:
        """The name or the file that the rows come from, if any."""
        if self.dataset is None:
            return None
        return SOURCES.get(self.dataset if isinstance(self.dataset, Dataset) else self.rows)

    def of_subset(self, subset: Dataset) -> "Source":
        """A subset carries its parent's environment already."""
        return Source(subset, None, self.legacy, self.action_bounds)

    def open(self, observation_delay: int, action_delay: int, augment: bool) -> RunData:
        if self.dataset is not None:
            return self._offline
        if (delay := (observation_delay, action_delay, augment)) not in self._online:
            assert self.env_name
            task = find_task(self.env_name)
            if find_goals(task.observation_layout) and task.reference_returns is None:
                task = replace(task, scored_by="success")
            label = f", delay {observation_delay}+{action_delay}" * any(delay[:2])
            no_rows = empty_dataset(task.delayed(*delay), f"{self.env_name} (online{label})")
            self._online[delay] = RunData(self._bounded(self._on_backend(no_rows)))
        return self._online[delay]

    @cached_property
    def _offline(self) -> RunData:
        data = self._on_backend(self.rows)
        known, bounded = data.warnings, self._bounded(data)
        return RunData(bounded, tuple(known), tuple(each for each in bounded.warnings if each not in known))

    @property
    def env_name(self) -> str | None:
        return legacy_name(self.env) if self.env and self.legacy else self.env

    def _on_backend(self, data: Dataset) -> Dataset:
        if not self.legacy:
            return data
        if data.task is None:
            raise InputError(f"{data.origin.name} has no environment. Name an old gym one with --env.")
        return replace(data, task=data.task.on_legacy_backend())

    def _bounded(self, data: Dataset) -> Dataset:
        task = data.task
        if self.action_bounds is None:
            if task and not len(data) and task.action_bounds is None:
                raise InputError(f"The actions of {task.env_id} are unbounded. Give --action-bounds.")
            return data.with_bounds(data.action_bounds)
        if data.discrete:
            raise InputError(
                f"{data.origin.name} has discrete actions. Leave out the bounds, or give --continuous."
            )
        low, high = _bounds_by_dimension(self.action_bounds, data.action_dim)
        widest = task and task.action_bounds
        if task and widest and ((low < widest.low).any() or (high > widest.high).any()):
            raise InputError(
                f"The action bounds {self.action_bounds} reach outside those of {task.env_id}. "
                "Leave them out."
            )
        return data.with_bounds(Bounds(tuple(low.tolist()), tuple(high.tolist())))


def _bounds_by_dimension(given: Any, action_dim: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        low, high = (np.broadcast_to(np.asarray(each, float), action_dim) for each in given)
        if np.isfinite([low, high]).all() and (low < high).all():
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The action bounds cannot be {given}. Give two finite numbers, the lower first, or two arrays with "
        f"one for each of the action's {action_dim} dimensions."
    )
