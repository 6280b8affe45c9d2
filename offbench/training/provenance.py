"""The record of a run that is starting or resuming: what it computes, and on what."""

import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
import torch

from offbench.engine.devices import device_name
from offbench.engine.engine import Engine
from offbench.experiment.command import train_command
from offbench.experiment.config import Trial
from offbench.files import file_sha256
from offbench.runs.git import GitState
from offbench.runs.record import RunRecord, StartedFrom

CONDITIONS = ("device", "engine", "versions", "simulator", "stack")
"""A run repeats to the byte while these stay the same."""
RESUMED_OTHERWISE = "On resuming"


def starting_record(
    trial: Trial,
    stack: tuple[int, ...],
    stack_keys: tuple[str, ...],
    requested_seeds: tuple[int, ...],
    engine: Engine,
    earlier: RunRecord | None,
    out: Path,
    git: GitState | None,
) -> RunRecord:
    config = trial.config
    record = RunRecord(
        seed=trial.seed,
        experiment=config.experiment,
        stack=stack,
        stack_keys=stack_keys,
        requested_seeds=requested_seeds,
        working_folder=str(Path.cwd()),
        git=git,
        data_source=config.data_source,
        started_from=started_from(trial),
        device=device_name(engine.device),
        engine=engine.describe(),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in ("offbench", "torch", "numpy")},
        simulator=config.simulator,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        holdout_episodes=np.unique(config.observed.episode[trial.held_out()]).tolist(),
        notes=[*config.data_warnings, *config.notes],
    )
    if config.arguments:
        # In a sweep's stack, each seed may have a subset of its own.
        swept = [trial.seed] if config.dataset.origin.selections else record.stacked_seeds
        record.command = train_command(config.arguments, requested_seeds or swept, out)
    if earlier is None:
        return record
    # A commit that was not known at the start says nothing of the steps before this.
    now = {name: getattr(record, name) for name in (*CONDITIONS, *["git"] * bool(earlier.git))}
    changes = [
        f"{RESUMED_OTHERWISE}, {name} changed from {getattr(earlier, name)} to {value}."
        for name, value in now.items()
        if getattr(earlier, name) != value
    ]
    requested = tuple(dict.fromkeys((*earlier.requested_seeds, *requested_seeds)))
    return replace(
        earlier,
        **now,
        stack_keys=stack_keys,
        requested_seeds=requested,
        command=record.command,
        working_folder=record.working_folder,
        data_source=record.data_source,
        started_from=record.started_from,
        status="running",
        error=None,
        notes=[*earlier.notes, *changes],
    )


def started_from(trial: Trial) -> StartedFrom | None:
    if trial.config.start is None:
        return None
    path = trial.config.start.path_for(trial.seed)
    return StartedFrom(str(path), file_sha256(path))


def peak_memory_mb(device: torch.device) -> float:
    """The most that this process has held on the device."""
    if device.type == "cuda":
        return round(torch.cuda.max_memory_allocated(device) / 1e6, 1)
    if psutil.WINDOWS:
        return round(float(psutil.Process().memory_info().peak_wset) / 1e6, 1)
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) / 1e6, 1)
