"""OGBench's state-based datasets: goal-conditioned, or for a single task by the package's own relabelling."""

import os
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from offbench.catalog.download import download_once
from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.formats.npz import check_npz
from offbench.data.options import ReadOptions
from offbench.data.reading import blaming, refuse_options
from offbench.extras import import_extra
from offbench.files import as_path
from offbench.tasks.environments import inspect_task, make_task_env
from offbench.tasks.task import Task

BASE_URL = "https://rail.eecs.berkeley.edu/datasets/ogbench"
MAZES, TRAVEL, PLAY = ("medium", "large", "giant", "teleport"), ("navigate", "stitch"), ("play", "noisy")
KINDS = {
    **{f"pointmaze-{maze}": TRAVEL for maze in MAZES},
    **{f"antmaze-{maze}": TRAVEL if maze == "giant" else (*TRAVEL, "explore") for maze in MAZES},
    **{f"humanoidmaze-{maze}": TRAVEL for maze in MAZES[:3]},
    **{f"antsoccer-{field}": TRAVEL for field in ("arena", "medium")},
    **{f"cube-{count}": PLAY for count in ("single", "double", "triple", "quadruple")},
    "scene": PLAY,
    **{f"puzzle-{size}": PLAY for size in ("3x3", "4x4", "4x5", "4x6")},
}
# Each name's environment and file. A single-task name with no task number means the default task.
_PARTS = {
    f"{world}-{kind}{task}-v0": (f"{world}{task}-v0", f"{world}-{kind}-v0.npz")
    for world, kinds in KINDS.items()
    for kind in kinds
    for task in ("", "-singletask", *(f"-singletask-task{number}" for number in range(1, 6)))
}
ENV_IDS = {name: env_id for name, (env_id, _) in _PARTS.items()}


@cache
def task(name: str) -> Task:
    return replace(inspect_task(ENV_IDS[name]), scored_by="success")


def cached_path(name: str) -> Path:
    """The first of its places that holds the file, or else where a download goes."""
    folders = filter(None, (os.environ.get("OGBENCH_DATASET_DIR"), "~/.ogbench/data"))
    paths = [as_path(folder) / _PARTS[name][1] for folder in folders]
    return next((path for path in paths if path.exists()), paths[0])


def is_local(name: str) -> bool:
    return cached_path(name).exists()


def load(name: str, options: ReadOptions) -> Dataset:
    ogbench, path = import_extra("ogbench", "ogbench", name), cached_path(name)
    refuse_options(path, options)
    host = os.environ.get("OFFBENCH_OGBENCH_URL") or BASE_URL
    download_once(f"{host.rstrip('/')}/{path.name}", path, zipfile.is_zipfile)
    with blaming(path):
        check_npz(path)
        rows = ogbench.load_dataset(str(path), add_info="singletask" in name)
    if "singletask" not in name:  # It has no rewards, and `terminals` only marks the end of an episode.
        return assemble(
            rows | {"terminals": 0 * rows["terminals"], "timeouts": rows["terminals"]},
            name,
            options,
            str(path),
        )
    with make_task_env(task(name)) as env, blaming(path):
        env.reset(seed=0)
        ogbench.relabel_utils.relabel_dataset(ENV_IDS[name], env, rows)
    # There, a mask of 0 stops bootstrapping while the episode goes on, and `terminals` marks its end.
    rows |= {"terminals": 1 - rows["masks"], "timeouts": rows["terminals"]}
    dataset = assemble(rows, name, replace(options, terminals_end_episodes=False), str(path))
    return replace(dataset, comparable_returns=False)
