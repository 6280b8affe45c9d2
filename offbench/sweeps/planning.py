"""From a sweep file to checked points, each with the key under which the ledger knows it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from offbench.agents.registry import find_agent
from offbench.api.estimating import check_estimable
from offbench.catalog.lookup import find_task, needs_download
from offbench.distillation.distiller import Distiller
from offbench.engine.devices import find_device
from offbench.errors import InputError
from offbench.experiment import validation
from offbench.experiment.config import RunConfig, Trial
from offbench.experiment.configure import configure
from offbench.experiment.memory import MAX_STACK, bytes_per_seed, default_stack_size, stack_size_within
from offbench.experiment.start_checks import check_start
from offbench.experiment.weighting import Weighting
from offbench.grouping import grouped
from offbench.runs.ledger import PlannedRuns
from offbench.runs.record import canonical
from offbench.settings import changed, read_toml
from offbench.sweeps.expansion import expand
from offbench.sweeps.file import read_grids
from offbench.sweeps.grid_points import GridPoint
from offbench.sweeps.resolving import (
    STACK_BYTES,
    digest,
    distiller_of,
    engine_of,
    options_of,
    point_key,
    source_of,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    """The seeds of one point that stay together in one worker."""

    point: GridPoint
    key: str
    steps: int
    family: str
    """Those that share this differ only in seeds and per-trial settings, and so can share a stack."""
    stack_size: int
    folder: Path | None = None
    """Where its seeds' folders go, if that is known before any subset is made."""

    @property
    def entry(self) -> PlannedRuns:
        return PlannedRuns(
            self.key, self.point.dataset_label, self.point.agent_label, self.point.seeds, self.steps
        )

    @property
    def label(self) -> str:
        seeds = self.point.seeds
        return f"{self.point.label}, seed{'s' * (len(seeds) > 1)} {','.join(map(str, seeds))}"

    def with_seeds(self, seeds: Sequence[int]) -> "Assignment":
        return replace(self, point=replace(self.point, seeds=tuple(seeds)))


def plan(source: Path | Mapping[str, Any], device: str | None, download: bool) -> list[Assignment]:
    """Each dataset is read once. Without `download`, one that is not here is checked by its name alone.

    `device` is None where only the workers know theirs.
    """
    with _blaming(str(source) if isinstance(source, Path) else ""):
        table, folder = (read_toml(source), source.parent) if isinstance(source, Path) else (source, Path())
        points = expand(read_grids(table, folder))
        absent = _check_names(points, device)
        whole: dict[str, Assignment] = {}
        planner = _Planner(device)
        for own in grouped(points, lambda point: canonical(point.data)).values():
            is_here = download or own[0].data.name not in absent
            for assignment in planner.resolve(own) if is_here else map(_unresolved, own):
                twin = whole.get(assignment.key, assignment)
                whole[assignment.key] = twin.with_seeds(
                    list(dict.fromkeys((*twin.point.seeds, *assignment.point.seeds)))
                )
    notes = planner.notes
    if absent and not download:
        notes[f"Not downloaded yet, so checked by name alone: {', '.join(sorted(absent))}."] = None
    for note in notes:
        log.warning(note)
    return [part for assignment in whole.values() for part in _stacks(assignment)]


def _check_names(points: Sequence[GridPoint], device: str | None) -> set[str]:
    """Return the datasets that are yet to be downloaded."""
    for subset in {canonical(point.subset): point.subset for point in points}.values():
        if subset:
            distiller_of(subset)
    for point in {canonical((point.agent, point.options)): point for point in points}.values():
        validation.check_engine(find_agent(point.agent), options_of(point))
        if device:
            engine_of(point, device)
    for env in {point.data.env for point in points if point.data.env and not point.data.legacy}:
        find_task(env)
    return {name for name in {point.data.name for point in points} if name and needs_download(name)}


@dataclass
class _Planner:
    """Refuses what `train` would, and repeats no slow check."""

    device: str | None
    notes: dict[str, None] = field(default_factory=dict)
    _stack_sizes: dict[bytes, int] = field(default_factory=dict)

    def resolve(self, points: Sequence[GridPoint]) -> Iterator[Assignment]:
        """Those of one dataset."""
        source, configs, has_rows = source_of(points[0].data), dict[bytes, RunConfig](), set()
        for point in points:
            with _blaming(point.label):
                if (variant := canonical((point.agent, point.config, point.options))) not in configs:
                    configs[variant] = configure(find_agent(point.agent), source, options_of(point))
                    self.notes |= dict.fromkeys(configs[variant].notes)
                config = configs[variant]
                trial = Trial(config, point.seeds[0])
                if (
                    kind := (
                        point.agent,
                        config.experiment.holdout,
                        config.settings.weighting,
                        config.settings.history,
                    )
                ) not in has_rows:
                    validation.check_trials([trial])
                    has_rows.add(kind)
                check_estimable(config)
                check_start([Trial(config, seed) for seed in point.seeds])
                if point.subset:
                    self.notes |= dict.fromkeys(_check_subset(point, distiller_of(point.subset), config))
                folder = None if point.subset else trial.path(Path()).parent
                shared = (point.agent, point.options, config.settings.shared())
                yield Assignment(
                    point,
                    point_key(point, config),
                    config.experiment.total_steps,
                    digest(point.data, point.subset, shared),
                    self._stack_size(config, shared),
                    folder,
                )

    def _stack_size(self, config: RunConfig, shared: object) -> int:
        data = config.observed
        if (
            key := canonical((shared, data.observation_dim, data.action_dim, len(data)))
        ) not in self._stack_sizes:
            self._stack_sizes[key] = (
                default_stack_size(config, find_device(self.device), STACK_BYTES)
                if self.device
                else stack_size_within(config, STACK_BYTES, bytes_per_seed(config))
            )
        return config.options.stack or self._stack_sizes[key]


def _check_subset(point: GridPoint, distiller: Distiller, whole: RunConfig) -> list[str]:
    distiller.check(whole.dataset)
    settings, is_synthetic = whole.settings, distiller.method.most_pairs
    if is_synthetic and whole.options.config_name:  # A named config weights only rows that have rewards.
        settings = replace(settings, weighting=changed(Weighting(), point.config))
    if is_synthetic and settings.needs_rewards:
        raise InputError("It needs rewards, and synthetic pairs have none. Exclude it, or use bc.")
    if (settings.needs_whole_episodes or settings.history.history > 1) and distiller.unit != "episode":
        raise InputError('It needs whole episodes. Exclude it, or give the subset unit = "episode".')
    traits = settings.agent_class.traits()
    note = (
        f'{point.agent} learns from consecutive rows, which single transitions lack. Give unit = "episode".'
    )
    return [note] * ((traits.takes_chunks or traits.takes_goal) and distiller.unit != "episode")


def _unresolved(point: GridPoint) -> Assignment:
    options = options_of(point).with_lengths(find_agent(point.agent).kind)
    key = digest(replace(point, seeds=()))
    return Assignment(point, key, (options.steps or 0) + (options.online_steps or 0), key, MAX_STACK)


def _stacks(assignment: Assignment) -> Iterator[Assignment]:
    point = assignment.point
    size = point.options.get("stack") or (MAX_STACK if find_agent(point.agent).kind.stacks else 1)
    return (
        assignment.with_seeds(point.seeds[first : first + size]) for first in range(0, len(point.seeds), size)
    )


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if where in str(error) else f"{where}: {error}") from None
