"""Look-up by exact name, across the benchmark families."""

from pathlib import Path
from typing import Any

from offbench.catalog import d4rl, minari, pendulum
from offbench.data.dataset import Dataset
from offbench.data.reading import read_dataset
from offbench.errors import InputError, unknown_name
from offbench.files import PathLike
from offbench.tasks.environments import inspect_task
from offbench.tasks.known import KNOWN_TASKS
from offbench.tasks.task import Task

FAMILIES = {name: family for family in (pendulum, d4rl) for name in family.TASKS}
BENCHMARK_TASKS: dict[str, Task] = {name: family.TASKS[name] for name, family in FAMILIES.items()}


def find_task(name: str) -> Task:
    """The Task of a benchmark's name or a Gymnasium id."""
    return BENCHMARK_TASKS.get(name) or KNOWN_TASKS.get(name) or inspect_task(name)


def find_dataset(source: PathLike, task: Task | None) -> Dataset:
    if isinstance(source, str) and source in FAMILIES:
        return FAMILIES[source].load(source, task or BENCHMARK_TASKS[source])
    path, name = Path(source).expanduser(), str(source)
    if path.exists():
        return read_dataset(path, task)
    if folder := minari.find(name):
        return read_dataset(folder, task, name)
    if path.suffix:
        raise InputError(f"There is no file {path}. Check the path.")
    remedy = "Give a file, or a name from `offbench list datasets`."
    if "/" in name and minari.ID.fullmatch(name) and not name.startswith("local/"):
        remedy += f" A Minari id must be under {minari.root()}: fetch it with `minari download {name}`."
    raise unknown_name("dataset", name, [*FAMILIES, *minari.local_ids()], remedy)


def list_datasets() -> list[dict[str, Any]]:
    named = [
        {"name": name, "env": BENCHMARK_TASKS[name].env_id, "on_disk": family.is_local(name)}
        for name, family in FAMILIES.items()
    ]
    return named + [{"name": name, "env": None, "on_disk": True} for name in minari.local_ids()]
