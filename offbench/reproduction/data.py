"""Finding the rows that a run was trained on, wherever they are now."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from offbench.api.distilling import distill
from offbench.catalog import minari
from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.catalog.lookup import FAMILIES, find_dataset
from offbench.data.assembly import empty_dataset
from offbench.data.dataset import Dataset
from offbench.data.options import checked_options
from offbench.distillation.methods import METHODS
from offbench.distillation.request import Unit
from offbench.errors import InputError
from offbench.runs.folder import Run, slug
from offbench.settings import check_keywords

log = logging.getLogger(__name__)


def recorded_dataset(run: Run, given: DatasetLike | None, reading: dict[str, Any]) -> Dataset:
    """The run's rows, under the name, the task and the bounds that it recorded. Other rows are refused."""
    experiment = run.record.experiment
    wanted = experiment.dataset
    if not wanted.rows:
        if given is not None or not experiment.task:
            raise InputError(f"{run.path} was trained online, with no dataset. Leave out --dataset.")
        return empty_dataset(experiment.task, wanted.origin.name).with_bounds(experiment.action_bounds)

    faults = []
    for place in _places(run) if given is None else [given]:
        try:
            found = _cut_again(_read(place, run, reading), run)
        except InputError as error:
            faults.append(str(error))
            continue
        if found.fingerprint == wanted.fingerprint:
            named = replace(found, origin=wanted.origin, task=experiment.task)
            return named.with_bounds(experiment.action_bounds)
        name = place if isinstance(place, str | Path) else "The given dataset"
        faults.append(
            f"{name} has other rows: {len(found):,} with the fingerprint {found.fingerprint[:10]}, where the "
            f"run had {wanted.rows:,} with {wanted.fingerprint[:10]}."
        )
    source = run.record.data_source
    has_moved = source and Path(source.name).is_absolute() and not any(moved_places(run, source.name))
    if faults and (given is not None or not has_moved):
        raise InputError(
            f"The data of {run.path}, {wanted.origin.label}, differs here. {faults[0]} Name the run's own "
            "with --dataset, with any reading options that it had, or dataset= in Python."
        )
    where = f"has moved from {source.name}" if source else "is in no file that the run recorded"
    raise InputError(
        f"The data of {run.path}, {wanted.origin.label}, {where}. Name it with --dataset, or dataset= in "
        "Python."
    )


def moved_places(run: Run, path: str) -> Iterator[Path]:
    """Where a file that the run recorded is now, if it has stayed, or moved along with the run's project."""
    places, then = [Path(path)], run.record.working_folder
    if not Path(path).is_absolute() or (then and Path(path).is_relative_to(then)):
        inside = Path(path).relative_to(then) if then and Path(path).is_absolute() else path
        places += [folder / inside for folder in (Path.cwd(), *run.path.absolute().parents)]
    return (place for place in dict.fromkeys(each.absolute() for each in places) if place.exists())


def _places(run: Run) -> Iterator[str | Path]:
    """The first release recorded only the full dataset's name, which is a file's name without its folder."""
    origin, source = run.record.experiment.dataset.origin, run.record.data_source
    if source and not Path(source.name).is_absolute():
        yield source.name
    elif source:
        yield from moved_places(run, source.name)
    if origin.selections and len(above := run.path.absolute().parents) > 2:
        last = origin.selections[-1]
        yield from sorted(above[2].glob(f"subsets/*+{slug(last.method)}-*/seed-{last.seed}.hdf5"))
    if origin.name in FAMILIES or minari.is_local(origin.name):
        yield origin.name
    else:
        yield from moved_places(run, origin.name)


def _read(place: DatasetLike, run: Run, reading: dict[str, Any]) -> Dataset:
    if isinstance(place, Dataset):
        return load_dataset(place, **reading)
    experiment, source = run.record.experiment, run.record.data_source
    recorded = source.reading if source else {"discrete": experiment.discrete}
    check_keywords(recorded, checked_options)
    options = checked_options(**recorded | reading)
    # An environment's time limit may end a file's episodes, so the file is read with one only if it was then.
    tasks = [None] if source and not source.env else [experiment.task] if source else [experiment.task, None]
    wanted = {
        experiment.dataset.fingerprint,
        *(each.parent_fingerprint for each in experiment.dataset.origin.selections),
    }
    for task in tasks:
        if (found := find_dataset(place, task, options)).fingerprint in wanted:
            break
    return found


def _cut_again(data: Dataset, run: Run) -> Dataset:
    """A subset is made anew from a parent, where that takes no code or teacher of the user's own."""
    for each in run.record.experiment.dataset.origin.selections:
        if (
            data.fingerprint == run.record.experiment.dataset.fingerprint
            or data.fingerprint != each.parent_fingerprint
        ):
            continue
        if each.code or each.method not in METHODS:
            raise InputError(
                f"Its subset was made by your own method {each.method}, and a file cannot name code to run."
            )
        log.info("Making the subset %s of %s again.", each.label, data.origin.label)
        settings = {**METHODS[each.method].earlier, **each.settings}
        data = distill(
            data, each.method, size=each.rows, unit=cast(Unit, each.unit), config=settings, seed=each.seed
        )
    return data
