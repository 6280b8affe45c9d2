"""Every seed that was asked for below some folders, whether or not it left a run that can be read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench.errors import InputError
from offbench.files import as_path
from offbench.runs.folder import RECORD, Run, find_run_folders, open_run, slug
from offbench.runs.ledger import LEDGER, Ledger, Ticket
from offbench.runs.record import RunRecord
from offbench.runs.standing import Standing, as_planned, by_seed, read_standing, waiting


def listed_paths(given: Any) -> list[Path]:
    """A path, a run that `train` returned, or any nesting of lists of those."""
    if isinstance(given, Run):
        return [given.path]
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        return [as_path(given)]
    if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes) or hasattr(given, "columns"):
        raise InputError(
            f"A value of type {type(given).__name__} is not a path. Give folders of runs, or to `report` "
            "also CSV files, which a DataFrame writes with to_csv."
        )
    if not (paths := [path for each in given for path in listed_paths(each)]):
        raise InputError("The list of paths is empty. Give at least one.")
    return paths


def read_standings(paths: Sequence[Path]) -> list[Standing]:
    """Those that a sweep planned come first. A folder is read once, though `paths` may overlap."""
    roots = [path.resolve() for path in paths]
    folders = {
        root / folder.relative_to(path): folder
        for path, root in zip(paths, roots, strict=True)
        for folder in find_run_folders(path)
    }
    begun = {place: read_standing(folder) for place, folder in folders.items()}
    planned, swept = _read_ledgers(begun, roots)

    known = {each.folder for each in planned}
    others = [each for each in begun.values() if each.folder not in known]
    # Other tools have a run.json too.
    standings = _with_siblings([*planned, *(each for each in others if each.run or each.seed >= 0)])
    # Of a sweep's runs, only the latest plan says which seeds are still wanted.
    return _with_requested(standings, {place: each for place, each in begun.items() if place not in swept})


def key_of_any_draw(record: RunRecord) -> str:
    """What the runs of one experiment share when each has its own draw of a subset, or file to start from."""
    experiment = record.experiment
    if start := experiment.start:
        experiment = replace(experiment, start=replace(start, content=start.family))
    if not experiment.dataset.origin.selections:
        return experiment.key
    drawn: dict[str, Any] = {"dataset": replace(experiment.dataset, fingerprint=""), "action_bounds": None}
    return replace(experiment, **drawn).key


def _read_ledgers(begun: Mapping[Path, Standing], roots: Sequence[Path]) -> tuple[list[Standing], set[Path]]:
    """The planned seeds that concern `roots`, and the folder of each run that a sweep ever began."""
    near = [
        each.parent.resolve() for root in roots for above in ("", "*/") for each in root.glob(above + LEDGER)
    ]
    outs = {*near, *(out for place in begun for out in place.parents[2:3])}
    found: dict[Any, Standing] = {}
    swept, started = set[Path](), set[tuple[str, int]]()
    for ledger in map(Ledger, sorted(outs)):
        tickets, cells = ledger.tickets(), by_seed(ledger.planned())
        places = {name: ledger.out / ticket.run for name, ticket in tickets.items() if ticket.run}
        swept.update(places.values())
        is_whole = ledger.out in near or any(map(ledger.out.is_relative_to, roots))
        # A report on a part of a sweep's folder covers the cells, or the datasets, that are in that part.
        inside = [name for name in cells if places.get(name) in begun] if not is_whole else []
        keys = {key for key, _ in inside}
        datasets = {cells[name].dataset for name in inside if places[name].parents[1] in roots}
        for name, cell in cells.items():
            ticket, place = tickets.get(name, Ticket()), places.get(name)
            if place and (place in begun or (place / RECORD).exists()):
                started.add(name)
                if place in begun or is_whole:
                    run = begun.get(place) or read_standing(place)
                    found[place] = as_planned(cell, name[1], ticket, run)
            elif (is_whole or cell.key in keys or cell.dataset in datasets) and (
                ticket.error or name not in found
            ):
                found[name] = as_planned(cell, name[1], ticket, None)
    # Each shard's folder has the whole plan, and only its share of the runs.
    return [each for name, each in found.items() if name not in started], swept


def _with_siblings(standings: Sequence[Standing]) -> list[Standing]:
    """A seed with no record takes that of another in its planned cell, or in the folder beside its own."""

    def groups(each: Standing) -> Iterator[str | Path]:
        yield from [each.planned.key] if each.planned else []
        yield from [each.folder.parent] if each.folder else []

    if all(each.record for each in standings):
        return list(standings)
    records = {group: each.record for each in standings if each.record for group in groups(each)}
    return [
        each if each.record else _beside(each, next(filter(None, map(records.get, groups(each))), None))
        for each in standings
    ]


def _beside(standing: Standing, sibling: RunRecord | None) -> Standing:
    if sibling is None or standing.planned:
        return replace(standing, record=sibling)
    named = waiting(sibling, standing.seed)
    return replace(named, status=standing.status, error=standing.error, folder=standing.folder)


def _with_requested(standings: list[Standing], askers: Mapping[Path, Standing]) -> list[Standing]:
    """Add the seeds that the commands behind `askers` asked for, and that began nowhere."""
    beside = defaultdict(set)
    for place in askers:
        beside[place.parent].add(place.name)
    absent = {
        (place.parent, each.key, seed): record
        for place, each in askers.items()
        if (record := each.record)
        for seed in sorted({*record.stacked_seeds, *record.requested_seeds} - {each.seed})
        if f"seed-{seed}" not in beside[place.parent]
    }
    absent = {
        name: each for name, each in absent.items() if not (name[0] / f"seed-{name[2]}" / RECORD).exists()
    }
    if not absent:
        return standings

    records = [(each.record, each.seed) for each in standings if each.record]
    # A seed with its own draw of a subset is in a folder of its own, which may lie outside the paths given.
    for dataset, pattern in {
        (name[0].parent, _draws(each)) for name, each in absent.items() if _has_own_draw(each)
    }:
        for folder in (each for each in dataset.glob(f"{pattern}/seed-*") if each not in askers):
            with suppress(InputError):
                records.append((record := open_run(folder).record, record.seed))
    present = {(key, seed) for record, seed in records for key in _keys(record)}
    nameless = {
        each.folder.resolve(): at for at, each in enumerate(standings) if each.folder and not each.record
    }
    for (parent, _, seed), record in absent.items():
        if not present.isdisjoint(marks := {(key, seed) for key in _keys(record)}):
            continue
        present |= marks
        own = (
            parent.parent.glob(f"{_draws(record)}/seed-{seed}") if nameless and _has_own_draw(record) else ()
        )
        if unreadable := next((each for each in own if each in nameless), None):
            at = nameless.pop(unreadable)
            standings[at] = _beside(standings[at], record)
        else:
            standings.append(waiting(record, seed))
    return standings


def _draws(record: RunRecord) -> str:
    """A pattern for the folders of this agent's experiments on one dataset."""
    return f"{slug(record.experiment.agent)}-{'?' * 10}"


def _has_own_draw(record: RunRecord) -> bool:
    selections = record.experiment.dataset.origin.selections
    return bool(selections) and selections[-1].seed == record.seed


def _keys(record: RunRecord) -> list[str]:
    """A seed has begun if a run of that seed shares one of these."""
    if not _has_own_draw(record):
        return [record.experiment.key]
    # Settings that the user left alone may follow the draw.
    experiment = record.experiment
    chosen = {key: experiment.config.get(key) for key in (*experiment.changed_settings, "callbacks")}
    return [experiment.key, key_of_any_draw(replace(record, experiment=replace(experiment, config=chosen)))]
