"""Which grid points share a worker, and so a stack.

What has been trained has a say only in `reunited`, so the same command always makes the same stacks.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from offbench.grouping import grouped
from offbench.runs.ledger import Ledger
from offbench.runs.standing import standings_of
from offbench.sweeps.planning import Assignment

Bundle = tuple[Assignment, ...]


def pack(assignments: Iterable[Assignment]) -> list[Bundle]:
    """Into as few bundles as fit."""
    bundles = []
    for members in grouped(assignments, lambda each: each.family).values():
        fitting = max(1, members[0].stack_size // max(len(each.point.seeds) for each in members))
        bundles += _split_evenly(members, math.ceil(len(members) / fitting))
    return bundles


def spread(bundles: Sequence[Bundle], workers: int) -> list[Bundle]:
    """Split the largest until no worker would idle. A sweep that sets `stack` keeps its stacks whole."""
    parts = [1] * len(bundles)
    free = [place for place, bundle in enumerate(bundles) if not bundle[0].point.options.get("stack")]
    while sum(parts) < workers and (free := [each for each in free if parts[each] < len(bundles[each])]):
        parts[max(free, key=lambda place: len(bundles[place]) / parts[place])] += 1
    return [
        part for bundle, count in zip(bundles, parts, strict=True) for part in _split_evenly(bundle, count)
    ]


def shard_of(bundles: Sequence[Bundle], index: int, count: int) -> list[Bundle]:
    """By labels, which every machine agrees on, and shuffled, so that no shard gets all of a slow agent."""
    bundles = spread(bundles, count)
    digests = [hashlib.sha256(bundle[0].label.encode()).digest() for bundle in bundles]
    order = sorted(range(len(bundles)), key=digests.__getitem__)
    return [bundles[place] for place in sorted(order[index % count :: count])]


def reunited(bundles: Iterable[Bundle], ledger: Ledger) -> list[Bundle]:
    """A stack that began under fewer jobs goes on in one worker, since each would compute all its slots."""
    merged: dict[Hashable, Bundle] = defaultdict(tuple)
    for place, bundle in enumerate(bundles):
        standings = standings_of(ledger, [assignment.entry for assignment in bundle])
        records = (each.run.record for each in standings if each.run and each.status != "done")
        begun = ((record.stack_keys, record.stack) for record in records if record.stack_keys)
        merged[bundle[0].family, next(begun, place)] += bundle
    return list(merged.values())


def label_of(bundle: Bundle) -> str:
    first, *others = bundle
    if not others:
        return first.label
    settings = len({assignment.key for assignment in bundle})
    return f"{first.point.agent} on {first.point.dataset_label}, {settings} setting{'s' * (settings > 1)}"


def _split_evenly(members: Sequence[Assignment], count: int) -> list[Bundle]:
    """Stacks of one size share their compiled code."""
    ends = [math.ceil(len(members) * part / count) for part in range(count + 1)]
    return [tuple(members[ends[part] : ends[part + 1]]) for part in range(count)]
