"""Training recorded runs again, under their own conditions."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from offbench.agents.registry import AgentLike
from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.engine.choice import EngineChoice
from offbench.engine.devices import device_name, find_device
from offbench.errors import InputError
from offbench.experiment.config import Trial
from offbench.experiment.memory import default_stack_size
from offbench.experiment.start.files import start_path
from offbench.experiment.validation import check_trials
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.grouping import grouped
from offbench.reproduction.comparison import Comparison, compare, final_weights
from offbench.reproduction.config import GivenAgain, recorded_config
from offbench.reproduction.data import recorded_dataset
from offbench.runs.folder import DEFAULT_RERUNS, RECORD, Run, find_run_folders, open_run
from offbench.runs.inventory import listed_paths
from offbench.runs.record import SHORT_KEY, RunRecord, canonical
from offbench.settings import Count, check_keywords, checked, flatten
from offbench.training.launch.distributed import train_distributed
from offbench.training.launch.slots import Slots
from offbench.training.launch.stacks import Launch, train_trials

log = logging.getLogger(__name__)


def rerun(
    run: PathLike | Run | Sequence[Run],
    *,
    out: PathLike = DEFAULT_RERUNS,
    dataset: DatasetLike | None = None,
    start_from: PathLike | Run | Sequence[Run] | None = None,
    agent: AgentLike | None = None,
    parts: Mapping[str, Any] | None = None,
    callbacks: Sequence[str | Callable[..., object]] = (),
    device: str = "auto",
    progress: bool = True,
    **reading: Any,
) -> list[Comparison]:
    """Train a finished run again under `out`, or every run below a folder, and compare each with its rerun.

    `dataset` and `start_from` name what has moved, and `reading` goes to `load_dataset`. A file cannot name
    code to run, so give your own `agent`, `callbacks` and `parts`, such as {"network": Residual}, again.
    """
    check_keywords(reading, rerun, load_dataset)
    given = GivenAgain(
        agent,
        flatten(parts or {}),
        callbacks,
        dataset,
        {key: value for key, value in reading.items() if value or (key == "discrete" and value is not None)},
        None if start_from is None else start_path(start_from),
    )
    originals = _finished_runs(run)
    check_writable_folder(out := as_path(out))
    found, stacks = {}, list(grouped(originals, _stack_of).values())
    for runs in stacks[1:]:  # Bad input is refused before any training, with one stack's data in memory.
        _trials(runs, given, out, originals)
    for runs in stacks:
        trials = _trials(runs, given, out, originals)
        for each, again in zip(runs, _train(runs, trials, out, device, progress), strict=True):
            found[each.path] = compare(each, again)
    return [found[each.path] for each in originals]


def _finished_runs(given: Any) -> list[Run]:
    runs: dict[Path, Run] = {}
    for path in listed_paths(given):
        if not (folders := find_run_folders(path)):
            raise InputError(f"{path} holds no run. Give a folder that `offbench train` printed.")
        runs |= {folder.resolve(): open_run(folder) for folder in folders}
    for run in runs.values():
        if run.status != "done":
            raise InputError(f"{run.path} is {run.status}, so it has no result to compare. Finish it first.")
        if final_weights(run) is None:
            raise InputError(f"{run.path} has no whole policy to compare. Restore its policy.safetensors.")
    return list(runs.values())


def _stack_of(run: Run) -> tuple[object, ...]:
    """Runs that trained together do so again, unless they are copies in several places."""
    record = run.record
    slots = record.stack, record.stack_keys or record.experiment.key
    return run.path.absolute().parent.parent, slots, canonical((record.engine, record.device))


def _trials(runs: Sequence[Run], given: GivenAgain, out: Path, originals: Sequence[Run]) -> list[Trial]:
    configs = {}
    for on_data in grouped(runs, lambda run: run.record.experiment.dataset.fingerprint).values():
        dataset = recorded_dataset(on_data[0], given.dataset, given.reading)
        for own in grouped(on_data, lambda run: run.record.experiment.key).values():
            configs[own[0].record.experiment.key] = recorded_config(own, dataset, given)

    def trials() -> list[Trial]:
        return [Trial(configs[run.record.experiment.key], run.seed) for run in runs]

    earlier = [_earlier_rerun(trial.path(out), originals) for trial in trials()]
    # Forced, it fits its dynamics anew and replaces an earlier rerun. One that was cut short goes on.
    force = not any(earlier) or any(each and each.status == "done" for each in earlier)
    configs = {
        key: replace(each, options=replace(each.options, force=force)) for key, each in configs.items()
    }
    return trials()


def _train(runs: Sequence[Run], trials: Sequence[Trial], out: Path, device: str, progress: bool) -> list[Run]:
    record = runs[0].record
    choice = _recorded_engine(record, device)
    default_stack_size(trials[0].config, choice.device, 1)  # It refuses what does not fit in memory.
    check_trials(trials)
    # Code that has changed gives an experiment another key.
    now = {
        run.record.experiment.key[:SHORT_KEY]: trial.config.key[:SHORT_KEY]
        for run, trial in zip(runs, trials, strict=True)
    }
    slots = Slots(record.stack, tuple(now.get(key, key) for key in record.stack_keys))
    log.info(
        "Training %s again%s.", runs[0].path, f", with {len(runs) - 1} more of its stack" * (len(runs) > 1)
    )
    launch = Launch(out, choice, len(record.stack), progress, rerun_in=slots)
    return (train_distributed if record.experiment.workers > 1 else train_trials)(trials, launch)


def _earlier_rerun(folder: Path, originals: Sequence[Run]) -> Run | None:
    """No other run is ever replaced."""
    found = open_run(folder) if (folder / RECORD).exists() else None
    if any(folder.resolve().is_relative_to(each.path.resolve()) for each in originals) or (
        found and not found.record.is_rerun
    ):
        raise InputError(f"The rerun would go to {folder}, where another run is. Give another --out.")
    return found


def _recorded_engine(record: RunRecord, device: str) -> EngineChoice:
    found = _recorded_device(record) if device == "auto" else device
    is_compiled = bool(record.engine.get("compiled"))
    mode = "compiled" if is_compiled else "eager"
    if record.engine.get("mode") == "cuda-graph" and find_device(found).type == "cuda":
        mode = "cuda-graph"
    threads = checked("threads", record.engine.get("threads"), Count) * record.experiment.workers
    choice = EngineChoice.from_options(found, mode, record.experiment.precision, threads)
    return replace(choice, given_up=set() if is_compiled else {"compiled"})


def _recorded_device(record: RunRecord) -> str:
    """One of the same name, or else of the same kind. Only a CPU's name ends in brackets."""
    names = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    alike = (name for name in names if device_name(torch.device(name)) == record.device)
    return next(alike, "cpu" if record.device.endswith(")") else "auto")
