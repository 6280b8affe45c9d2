"""From the path that `--from` names to the file that each seed starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offbench.errors import InputError
from offbench.nets.tensor_files import load_tensors
from offbench.policies.files import CheckpointNote
from offbench.runs.folder import POLICY, RECORD, Run, checkpoint_path, find_run_folders, open_run
from offbench.runs.inventory import listed_paths
from offbench.runs.record import DatasetRecord

WHAT_TO_GIVE = "Give a run's folder, the folder of its seeds, a checkpoint or a policy's .safetensors file."


@dataclass(frozen=True)
class StartFile:
    """A checkpoint, or a policy's file."""

    path: Path
    note: CheckpointNote
    run: Run | None
    """None for a file that was taken out of its run's folder."""
    shapes: dict[str, tuple[int, ...]]
    updates: int
    """How many a checkpoint's agent has made."""

    @property
    def is_checkpoint(self) -> bool:
        return self.note.step is not None or any(".adam." in name for name in self.shapes)


def start_path(given: Any) -> str:
    """In Python it may also be a run, or the runs that `train` returned."""
    first, *others = (path.absolute() for path in listed_paths(given))
    if any(each.parent != first.parent for each in others):
        raise InputError(f"start_from lists runs of several experiments. {WHAT_TO_GIVE}")
    return str(first.parent if others else first)


def is_folder_of_seeds(path: Path) -> bool:
    return path.is_dir() and not (path / RECORD).exists()


def read_start_file(path: Path) -> StartFile:
    """`path` is the file, or a finished run's folder."""
    if path.is_dir():
        path = _last_checkpoint(open_run(path))
    if not path.is_file() or path.suffix != ".safetensors":
        fault = "is not one of offbench's own files" if path.exists() else "does not exist"
        raise InputError(f"Cannot start from {path}: it {fault}. {WHAT_TO_GIVE}")
    tensors, note = load_tensors(path, CheckpointNote)
    run = open_run(path.parent) if (path.parent / RECORD).exists() else None
    if run and (
        (run.seed, run.record.experiment.agent) != (note.seed, note.agent)
        or note.run not in (None, run.record.experiment.key)
    ):
        run = None
    # The first release recorded no count, but each of its agents has an optimizer that steps in every update.
    counts = (
        int(tensor)
        for name, tensor in tensors.items()
        if name.startswith("agent.") and name.endswith(".adam.count")
    )
    updates = max(counts, default=0) if note.updates is None else note.updates
    return StartFile(path, note, run, {name: tuple(each.shape) for name, each in tensors.items()}, updates)


def runs_by_seed(folder: Path, agents: tuple[str, ...], data: DatasetRecord) -> dict[int, Run]:
    """Of several experiments, as a sweep leaves, that on this data of the first of `agents` with one."""
    runs = [open_run(each) for each in find_run_folders(folder)]
    if not runs:
        raise InputError(f"{folder} holds no run. {WHAT_TO_GIVE}")
    # The runs that start from this folder may go into it too, and must not change what it means.
    runs = [run for run in runs if run.record.experiment.start is None] or runs
    if _experiments(runs) > 1:
        on_data = [run for run in runs if run.record.experiment.dataset.fingerprint == data.fingerprint]
        by_agent = ([run for run in on_data if run.record.experiment.agent == name] for name in agents)
        found = next(filter(None, by_agent), [])
        if _experiments(found) != 1:
            raise InputError(
                f"{folder} holds {_experiments(runs)} experiments, and {_experiments(found)} of them are "
                f"{agents[0]} on {data.origin.label}. Give the folder of one, such as "
                f"{(found or runs)[0].path.parent}."
            )
        runs = found
    return {run.seed: run for run in runs}


def _experiments(runs: list[Run]) -> int:
    return len({run.record.experiment.key for run in runs})


def _last_checkpoint(run: Run) -> Path:
    if run.status != "done":
        raise InputError(
            f"Cannot start from {run.path}: it is {run.status}. Finish it, or give one of its checkpoints."
        )
    if not (path := checkpoint_path(run.path, run.record.step)).exists():
        raise InputError(
            f"{path} is gone. Restore it, or start from the actor alone, with {run.path / POLICY}."
        )
    return path
