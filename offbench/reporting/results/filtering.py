"""Which results a report keeps."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.reporting.results.labels import agent_facts, parse_dataset_label
from offbench.reporting.results.reading import Result
from offbench.settings import as_text


def _facts_of(result: Result, settings: Mapping[str, Any]) -> dict[str, Any]:
    agent = result.agent
    if result.record:
        selections = result.record.experiment.dataset.origin.selections
        # A shipped agent has no code of its own, and stays beside the chosen version of the user's.
        settings = {key: value for key, value in settings.items() if (key, value) != ("code", None)}
        name, method = result.dataset, selections[-1].method if selections else None
        ratio = float(f"{selections[-1].rows / selections[0].parent_rows:.3g}") if selections else 1.0
    else:
        _, name, _, method, ratio = parse_dataset_label(result.dataset)
        if result.standing:  # A plan names the settings that its sweep varies.
            agent, _, varied = agent.removesuffix(")").partition(" (")
            settings = dict(each.partition("=")[::2] for each in varied.split(", ") if each)
    axes = {"dataset": name, "method": method or "full", "ratio": ratio, "agent": agent, "seed": result.seed}
    return {**settings, **axes}


def keep(results: Sequence[Result], where: Mapping[str, Any]) -> Sequence[Result]:
    """A list means any of its values. A result that has no such setting stays, as a baseline."""
    if not where:
        return results
    where = {key: _plain(wanted) for key, wanted in where.items()}
    settings = iter(agent_facts([result.record for result in results if result.record]))
    facts = [_facts_of(result, next(settings) if result.record else {}) for result in results]
    # A plan may name a dataset by its path, or a subset by its size. Its cells that began show the rest.
    planned = [(result.standing, own) for result, own in zip(results, facts, strict=True) if result.standing]
    began = {standing.dataset: own for standing, own in planned if standing.planned and standing.record}
    for standing, own in planned:
        if not standing.record and standing.dataset in began:
            own.update({key: began[standing.dataset][key] for key in ("dataset", "method", "ratio")})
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


def keep_estimator(results: Sequence[Result], wanted: str) -> list[Result]:
    """`wanted` is a method, or an estimator's whole name."""
    known = {name for result in results for name in result.estimates}
    if not (kept := {name for name in known if wanted in (name, name.partition(",")[0])}):
        remedy = f"Choose from: {'; '.join(sorted(known))}." if known else "No run has an estimate."
        raise unknown_name("estimator", wanted, known, remedy)
    return [
        replace(result, estimates={name: each for name, each in result.estimates.items() if name in kept})
        for result in results
    ]


def check_key(key: str, facts: Sequence[Mapping[str, Any]]) -> None:
    if not any(key in own for own in facts):
        raise unknown_name("setting", key, {name for own in facts for name in own})


def _plain(wanted: Any) -> Any:
    """A tuple stays one value, such as layer widths. Other collections mean any of theirs."""
    return list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str | tuple) else wanted


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return any(_matches(value, each) for each in wanted)
    with suppress(ValueError):
        return abs(float(as_text(value)) - float(as_text(wanted))) <= 1e-12 * abs(float(as_text(value)))
    return as_text(value) == as_text(wanted) or fnmatchcase(as_text(value), as_text(wanted))
