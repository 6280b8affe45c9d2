"""Which runs share a row or a column of a table: those with the same label. Every difference shows in it."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from offbench.runs.record import RunRecord, canonical
from offbench.settings import as_text

Facts = Mapping[str, Any]


class Row(NamedTuple):
    label: str
    name: str
    parent: str
    """The label of the full dataset's row."""
    method: str | None = None
    ratio: float = 1.0


def parse_dataset_label(label: str) -> Row:
    """Of a table that offbench wrote, or one that follows its way of naming a subset."""
    if not (match := re.fullmatch(r"(.+) \[(\S+) (\d+\.?\d*)%\]( \(.*\))?", label)):
        return Row(label, label, label)
    return Row(label, match[1], match[1], match[2] + (match[4] or ""), float(match[3]) / 100)


def dataset_labels(records: Sequence[RunRecord]) -> list[Row]:
    """One label for runs on the same data, cut the same way and scored in the same environment."""
    first_names: dict[str, str] = {}
    origins = [record.experiment.dataset.origin for record in records]
    sources, cuts = [_source_facts(record) for record in records], [_cut_facts(record) for record in records]
    # The same data under two names is one dataset, and takes the first.
    names = [
        first_names.setdefault(own["data"], origin.name) for own, origin in zip(sources, origins, strict=True)
    ]
    envs = [(name, source["env"]) for name, source in zip(names, sources, strict=True)]
    scoring = _differences(envs, [_scoring_facts(record) for record in records])
    wholes = [source | score for source, score in zip(_differences(names, sources), scoring, strict=True)]
    bases = [
        name + origin.label.removeprefix(origin.name) for name, origin in zip(names, origins, strict=True)
    ]
    rows = []
    for name, base, whole, cut, origin in zip(
        names, bases, wholes, _differences(bases, cuts), origins, strict=True
    ):
        row = Row(with_facts(base, whole | cut), name, with_facts(name, whole))
        if selections := origin.selections:
            method = " > ".join([*(each.label for each in selections[:-1]), selections[-1].method])
            row = row._replace(
                method=with_facts(method, cut), ratio=selections[-1].rows / selections[0].parent_rows
            )
        rows.append(row)
    return rows


def agent_labels(records: Sequence[RunRecord], datasets: Sequence[str], hidden: Collection[str]) -> list[str]:
    """One label for an agent's runs with the same settings, but for those `hidden`, which are in `datasets`.

    Presets and defaults that follow the dataset do not split a column across rows.
    """
    agents = [record.experiment.agent for record in records]
    facts = [{key: own[key] for key in own if key not in hidden} for own in map(agent_facts, records)]
    across_rows = _differences(agents, _choices(records, facts))
    cells = [
        (agent, dataset, canonical(each))
        for agent, dataset, each in zip(agents, datasets, across_rows, strict=True)
    ]
    return [
        with_facts(agent, across | within)
        for agent, across, within in zip(agents, across_rows, _differences(cells, facts), strict=True)
    ]


def _choices(records: Sequence[RunRecord], facts: Sequence[Facts]) -> list[Facts]:
    """What any user chose. Where it was left to follow the dataset, it reads "default"."""
    experiments = [record.experiment for record in records]
    keys = {key for each in experiments for key in each.changed_settings}
    left = [
        {key: own[key] for key in own if key in keys and key not in each.changed_settings}
        for each, own in zip(experiments, facts, strict=True)
    ]
    following = _differences([each.agent for each in experiments], left)
    keys |= {"steps", "online_steps", "workers", "holdout", "precision", "code"}
    return [
        {key: "default" if key in follows else own[key] for key in own if key in keys}
        for own, follows in zip(facts, following, strict=True)
    ]


def _source_facts(record: RunRecord) -> Facts:
    task = record.experiment.task
    return {"data": record.experiment.dataset.lineage[0][:10], "env": task.env_id if task else "none"}


def _scoring_facts(record: RunRecord) -> Facts:
    task = record.experiment.task
    if task is None:
        return {}
    facts = {"time_limit": task.time_limit or "none", "references": task.reference_returns or "none"}
    facts |= {"scored_by": task.scored_by, "env_kwargs": canonical(task.env_kwargs).decode()}
    if record.simulator:
        facts["simulator"] = " + ".join(
            f"{name} {version}" for name, version in sorted(record.simulator.items())
        )
    return facts


def _cut_facts(record: RunRecord) -> Facts:
    facts = defaultdict(list)
    for selection in record.experiment.dataset.origin.selections:
        own = {"rows": selection.rows, "unit": selection.unit, "teacher": selection.teacher or "none"}
        own["code"] = selection.code or "built-in"
        # A setting of an outside method may share a name with one of those.
        for key, value in (*own.items(), *selection.settings.items()):
            facts[key].append(value)
    return facts


def agent_facts(record: RunRecord) -> Facts:
    experiment = record.experiment
    protocol = ("steps", "online_steps", "workers", "holdout", "precision", "eval_every", "eval_episodes")
    facts = experiment.config | {key: getattr(experiment, key) for key in protocol}
    facts |= {"code": experiment.agent_code, "presets": "presets" not in experiment.changed_settings}
    bounds = experiment.action_bounds
    # Bounds that come from the data differ between draws of one subset, and are no choice of the user's.
    if "action_bounds" in experiment.changed_settings:
        return facts | {"action_bounds": (bounds.low[0], bounds.high[0])}
    return facts | {"action_bounds": None}


def _differences(groups: Sequence[Hashable], facts: Sequence[Facts]) -> list[dict[str, Any]]:
    """For each run, those of its facts on which its group does not agree."""
    distinct: dict[Hashable, dict[bytes, Facts]] = defaultdict(dict)
    for group, own in zip(groups, facts, strict=True):
        distinct[group][canonical(own)] = own
    disputed = {group: _disputed(variants.values()) for group, variants in distinct.items()}
    return [
        {key: own[key] for key in disputed[group] if key in own}
        for group, own in zip(groups, facts, strict=True)
    ]


def _disputed(variants: Iterable[Facts]) -> list[str]:
    values = defaultdict(set)
    for own in variants:
        for key, value in own.items():
            values[key].add(canonical(value))
    return [key for key in values if len(values[key]) > 1]


def with_facts(base: str, differences: Facts) -> str:
    parts: Iterable[str] = (f"{key}={as_text(differences[key])}" for key in sorted(differences))
    return f"{base} ({', '.join(parts)})" if differences else base
