"""Which results a report keeps."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.reporting.labels import agent_facts, parse_dataset_label
from offbench.reporting.results import Result
from offbench.settings import as_text


def facts_of(result: Result) -> dict[str, Any]:
    settings: Mapping[str, Any] = {}
    if result.run:
        settings, selections = (
            agent_facts(result.run.record),
            result.run.record.experiment.dataset.origin.selections,
        )
        name, method = result.dataset, selections[-1].method if selections else None
        ratio = float(f"{selections[-1].rows / selections[0].parent_rows:.3g}") if selections else 1.0
    else:
        _, name, _, method, ratio = parse_dataset_label(result.dataset)
    axes = {
        "dataset": name,
        "method": method or "full",
        "ratio": ratio,
        "agent": result.agent,
        "seed": result.seed,
    }
    return {**settings, **axes}


def keep(results: Sequence[Result], where: Mapping[str, Any]) -> Sequence[Result]:
    """A list means any of its values. A result that has no such setting stays, as a baseline."""
    if not where:
        return results
    facts = [facts_of(result) for result in results]
    for key, wanted in where.items():
        check_key(key, facts)
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if not any(key in own and _matches(own[key], value) for own in facts):
                found = {as_text(own[key]) for own in facts if key in own}
                raise unknown_name(f"value of {key}", as_text(value), found)
    kept = [
        result
        for result, own in zip(results, facts, strict=True)
        if all(_matches(own[key], wanted) for key, wanted in where.items() if key in own)
    ]
    if not kept:
        raise InputError("No run meets every --where at once. Leave one out.")
    return kept


def check_key(key: str, facts: Sequence[Mapping[str, Any]]) -> None:
    if not any(key in own for own in facts):
        raise unknown_name("setting", key, {name for own in facts for name in own})


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return any(_matches(value, each) for each in wanted)
    with suppress(ValueError):
        return abs(float(as_text(value)) - float(as_text(wanted))) <= 1e-12 * abs(float(as_text(value)))
    return as_text(value) == as_text(wanted) or fnmatchcase(as_text(value), as_text(wanted))
