"""A grid point as the library's parts. The planner and every worker go through here, so they agree."""

import hashlib
from functools import lru_cache
from pathlib import Path

from offbench.distillation.distiller import Distiller
from offbench.distillation.request import Budget
from offbench.engine.choice import EngineChoice
from offbench.experiment.config import RunConfig
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.files import file_sha256
from offbench.plugins import code_hash
from offbench.policies.teachers import find_teacher
from offbench.runs.record import canonical
from offbench.sweeps.grid_points import Data, GridPoint, Subset

STACK_BYTES = 4 * 10**9
"""Fixed, so that every executor and machine stacks alike."""


def source_of(data: Data) -> Source:
    return Source(data.name, data.env, data.legacy, data.action_bounds, data.reading)


def distiller_of(subset: Subset) -> Distiller:
    budget = Budget(subset.ratio, subset.size, subset.min_size)
    return Distiller(subset.method, budget, subset.unit, subset.policy is not None, subset.config)


def options_of(point: GridPoint) -> RunOptions:
    options = {key: value for key, value in point.options.items() if key != "threads"}
    name = options.pop("config", None)
    options["start_from"] = options.pop("from", None)
    return RunOptions.of((name, point.config) if name else point.config, **options)


def engine_of(point: GridPoint, device: str) -> EngineChoice:
    options = options_of(point)
    return EngineChoice.from_options(device, options.engine, options.precision, threads_of(point))


def threads_of(point: GridPoint) -> int:
    """Never the machine's count: it changes the rounding, and every executor must give the same numbers."""
    return int(point.options.get("threads", 1))


def subset_key(subset: Subset, whole: RunConfig) -> str:
    distiller, experiment = distiller_of(subset), whole.experiment
    recipe = (subset.method, distiller.method.code, distiller.unit, distiller.budget, distiller.settings)
    parent: tuple[object, ...] = (experiment.dataset.origin, experiment.dataset.fingerprint, experiment.task)
    if experiment.discrete is not None or experiment.column_names:  # A subset's file holds these too.
        parent += (experiment.discrete, experiment.column_names)
    return digest(parent, recipe, subset.policy and _teacher_hash(subset.policy))


def point_key(point: GridPoint, whole: RunConfig) -> str:
    """Changes with all that would change a run's folder, and needs no subset to be made."""
    return digest(whole.experiment.key, point.subset and subset_key(point.subset, whole))


def _teacher_hash(policy: str) -> str:
    teacher = find_teacher(policy)
    return (
        _file_hash(teacher, teacher.stat().st_mtime_ns) if isinstance(teacher, Path) else code_hash(teacher)
    )


@lru_cache
def _file_hash(path: Path, modified: int) -> str:
    return file_sha256(path)


def digest(*facts: object) -> str:
    return hashlib.sha256(canonical(facts)).hexdigest()[:16]
