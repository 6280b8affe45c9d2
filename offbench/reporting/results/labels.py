"""Which runs share a row or a column of a table: those with the same label. Every difference shows in it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from offbench.runs.inventory import key_of_any_draw
from offbench.runs.record import RunRecord, canonical
from offbench.settings import as_text
from offbench.tasks.task import Bounds, Task

Facts = Mapping[str, Any]
UNKNOWN = "(unknown)"
"""The value of a fact that agrees with any other, and is never shown."""
NO_CONFIG = "none"
CHOICES = {
    "steps",
    "online_steps",
    "workers",
    "holdout",
    "precision",
    "code",
    "callbacks",
    "from",
    "from_seed",
}
"""No preset and no dataset decides these, so they split a column across rows."""


class DatasetLabel(NamedTuple):
    label: str
    name: str
    parent: str
    """The label of the full dataset's row."""
    method: str | None = None
    ratio: float = 1.0


def parse_dataset_label(label: str) -> DatasetLabel:
    """Of a table that offbench wrote, or one that follows its way of naming a subset."""
    if not (match := re.fullmatch(r"(.+) \[(\S+) (\d+\.?\d*)%\]( \(.*\))?", label)):
        return DatasetLabel(label, label, label)
    return DatasetLabel(label, match[1], match[1], match[2] + (match[4] or ""), float(match[3]) / 100)


def dataset_labels(records: Sequence[RunRecord]) -> list[DatasetLabel]:
    """One label for runs on the same data, cut the same way and scored in the same environment."""
    first_names: dict[str, str] = {}
    origins = [record.experiment.dataset.origin for record in records]
    sources, cuts = [_source_facts(record) for record in records], [_cut_facts(record) for record in records]
    # The same data under two names is one dataset, and takes the first.
    names = [
        first_names.setdefault(own["data"], origin.name) for own, origin in zip(sources, origins, strict=True)
    ]
    envs = [(name, source["env"]) for name, source in zip(names, sources, strict=True)]
    scoring = _differences(envs, [scoring_facts(record) for record in records])
    wholes = [source | score for source, score in zip(_differences(names, sources), scoring, strict=True)]
    bases = [
        name + origin.label.removeprefix(origin.name) for name, origin in zip(names, origins, strict=True)
    ]
    rows = []
    for name, base, whole, cut, origin in zip(
        names, bases, wholes, _differences(bases, cuts), origins, strict=True
    ):
        row = DatasetLabel(with_facts(base, whole | cut), name, with_facts(name, whole))
        if selections := origin.selections:
            method = " > ".join([*(each.label for each in selections[:-1]), selections[-1].method])
            row = row._replace(
                method=with_facts(method, cut), ratio=selections[-1].rows / selections[0].parent_rows
            )
        rows.append(row)
    return rows


def agent_labels(
    records: Sequence[RunRecord], keys: Sequence[str | None], datasets: Sequence[str], hidden: Collection[str]
) -> list[str]:
    """One label for an agent's runs with the same settings, but for those `hidden`, which are in `datasets`.

    Presets and defaults that follow the dataset do not split a column across rows.
    """
    agents = [record.experiment.agent for record in records]
    facts = [{key: own[key] for key in own if key not in hidden} for own in agent_facts(records)]
    configs = [None if own.get("config") == NO_CONFIG else own.get("config") for own in facts]
    groups = list(zip(agents, configs, strict=True))
    shown = _differences(groups, _choices(records, facts, groups))
    for place, record in enumerate(records):
        if configs[place]:
            shown[place] = _changes_to_config(record, facts[place], shown[place])

    def cells() -> list[Hashable]:
        return list(zip(datasets, map(with_facts, agents, shown, configs), strict=True))

    def show(more: Sequence[Facts]) -> None:
        for own, each in zip(shown, more, strict=True):
            own.update(each)

    # Even with no fresh run beside it, since its steps leave out those of its source.
    show([{key: own[key] for key in ("from", "from_seed") if key in own} for own in facts])
    starts = [(agent, own.get("from")) for agent, own in zip(agents, facts, strict=True)]
    show(_differences(starts, [_source_choices(record) for record in records]))
    show(_differences(cells(), facts))
    show(_differences(cells(), [_start_facts(record, "family") for record in records]))
    # Each seed may start from a file of its own, but one seed has one.
    seeds = [record.seed for record in records]
    show(
        _differences(
            list(zip(cells(), seeds, strict=True)), [_start_facts(record, "content") for record in records]
        )
    )
    # Each seed may have its own draw of a subset, but one draw has one set of rows.
    draws = [tuple(each.seed for each in record.experiment.dataset.origin.selections) for record in records]
    show(_differences(list(zip(cells(), draws, strict=True)), [_draw_facts(record) for record in records]))
    # Whatever else makes two runs differ must split them too, even if no fact here names it.
    in_doubt = _differences(cells(), [{"run": key} for key in keys])
    rest = [
        each and {"run": key_of_any_draw(record)[:10]} for each, record in zip(in_doubt, records, strict=True)
    ]
    show(_differences(cells(), rest))
    return list(map(with_facts, agents, shown, configs))


def _changes_to_config(record: RunRecord, facts: Facts, disputed: Facts) -> dict[str, Any]:
    """A config's name stands for its settings, so a run shows each change to them, even with no other run."""
    experiment, named = record.experiment, record.experiment.named_config
    assert named
    keys = {*experiment.changed_settings, *CHOICES.intersection(disputed), "steps"} - {"presets"}
    return {key: facts[key] for key in keys & facts.keys() if facts[key] != named.settings.get(key, UNKNOWN)}


def _choices(records: Sequence[RunRecord], facts: Sequence[Facts], groups: Sequence[Hashable]) -> list[Facts]:
    """What any user chose. Where it was left to follow the dataset, it reads "default"."""
    experiments = [record.experiment for record in records]
    keys = {key for each in experiments for key in each.changed_settings}
    left = [
        {key: UNKNOWN if key in each.changed_settings else own.get(key, UNKNOWN) for key in keys}
        for each, own in zip(experiments, facts, strict=True)
    ]
    following = _differences(groups, left)
    keys |= CHOICES
    # A run with no rollouts has none of their settings, and its real_ratio already says so.
    unknown = dict.fromkeys(keys - CHOICES, UNKNOWN)
    return [
        unknown | {key: "default" if key in follows else own[key] for key in own if key in keys}
        for own, follows in zip(facts, following, strict=True)
    ]


def _source_facts(record: RunRecord) -> Facts:
    task = record.experiment.task
    return {"data": record.experiment.dataset.lineage[0][:10], "env": task.env_id if task else "none"}


def scoring_facts(record: RunRecord) -> Facts:
    task = record.experiment.task
    if task is None:
        return {}
    facts = {"time_limit": task.time_limit or "none", "references": task.reference_returns or "none"}
    facts |= {"scored_by": task.scored_by, "env_kwargs": canonical(task.env_kwargs).decode()}
    versions = " + ".join(f"{name} {version}" for name, version in sorted((record.simulator or {}).items()))
    delay = task.delay and (task.delay.observation, task.delay.action)
    given = _given(env_code=record.experiment.env_code, delay=delay)
    return facts | given | {"simulator": versions or UNKNOWN}


def _cut_facts(record: RunRecord) -> Facts:
    facts = defaultdict(list)
    for selection in record.experiment.dataset.origin.selections:
        own = {"rows": selection.rows, "unit": selection.unit, "teacher": selection.teacher or "none"}
        own |= {"code": selection.code or "built-in", "synthetic": selection.synthetic}
        # A setting of an outside method may share a name with one of those.
        for key, value in (*own.items(), *selection.settings.items()):
            facts[key].append(value)
    return facts


def agent_facts(records: Sequence[RunRecord]) -> list[Facts]:
    return [own | _own_facts(record) for own, record in zip(run_settings(records), records, strict=True)]


def run_settings(records: Sequence[RunRecord]) -> list[dict[str, Any]]:
    """A run from before a setting existed gets the value that its agent's later runs say it had."""
    earlier: dict[str, dict[str, Any]] = defaultdict(dict)
    for record in records:
        earlier[record.experiment.agent] |= record.experiment.added_settings
    return [
        earlier[each.agent]
        | each.config
        | each.protocol
        | (_given(**{"from": each.start.label, "from_seed": each.start.seed}) if each.start else {})
        for each in (record.experiment for record in records)
    ]


def _own_facts(record: RunRecord) -> dict[str, Any]:
    experiment = record.experiment
    facts = experiment.config | experiment.protocol
    facts |= {"code": experiment.agent_code, "presets": "presets" not in experiment.changed_settings}
    facts["config"] = experiment.named_config.source if experiment.named_config else NO_CONFIG
    # Bounds that come from the data differ between draws of one subset, and are no choice of the user's.
    is_chosen = "action_bounds" in experiment.changed_settings
    facts["action_bounds"] = _short_bounds(experiment.action_bounds) if is_chosen else None
    reading = _given(
        discrete=experiment.discrete,
        column_names=experiment.column_names and _short_hash(experiment.column_names),
        corrections=experiment.corrections,
    )
    return reading | (_shape_facts(experiment.task) if experiment.task else {}) | facts


def _source_choices(record: RunRecord) -> Facts:
    """What the user chose for the run that this one started from."""
    start = record.experiment.start
    return {f"from.{key}": value for key, value in start.settings.items()} if start else {}


def _start_facts(record: RunRecord, field: str) -> Facts:
    start = record.experiment.start
    return {"from_run": getattr(start, field)[:10]} if start else {}


def _shape_facts(task: Task) -> dict[str, Any]:
    """These split a column and not a row: under one delay, only some agents see their pending actions."""
    return _given(
        observation_dim=task.observation_dim,
        action_dim=task.action_dim,
        env_discrete=task.discrete,
        env_bounds=task.action_bounds and _short_bounds(task.action_bounds),
        termination=task.termination,
        layout=task.observation_layout and _short_hash(task.observation_layout),
    )


def _draw_facts(record: RunRecord) -> Facts:
    experiment = record.experiment
    return {
        "data": experiment.dataset.fingerprint[:10],
        "action_bounds": _short_bounds(experiment.action_bounds),
    }


def _short_bounds(bounds: Bounds) -> tuple[float, float] | str:
    is_uniform = len(set(bounds.low)) == len(set(bounds.high)) == 1
    return (bounds.low[0], bounds.high[0]) if is_uniform else _short_hash(bounds)


def _short_hash(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:6]


def _given(**facts: Any) -> dict[str, Any]:
    return {key: value for key, value in facts.items() if value is not None}


def _differences(groups: Sequence[Hashable], facts: Sequence[Facts]) -> list[dict[str, Any]]:
    """For each run, those of its facts on which its group does not agree."""
    distinct: dict[Hashable, dict[bytes, Facts]] = defaultdict(dict)
    for group, own in zip(groups, facts, strict=True):
        distinct[group][canonical(own)] = own
    disputed = {group: _disputed(variants.values()) for group, variants in distinct.items()}
    return [
        {key: own[key] for key in disputed[group] if own.get(key, UNKNOWN) != UNKNOWN}
        for group, own in zip(groups, facts, strict=True)
    ]


def _disputed(variants: Collection[Facts]) -> list[str]:
    """To lack a key is to have None for it, as in a run's identity."""
    keys = {key for own in variants for key in own} if len(variants) > 1 else ()
    return [
        key for key in keys if len({canonical(own.get(key)) for own in variants} - {canonical(UNKNOWN)}) > 1
    ]


def natural_order(label: str) -> list[Any]:
    """A sort key that puts beta=3 before beta=10."""
    parts = re.split(r"([0-9]+\.?[0-9]*(?:e-[0-9]+)?)", label)
    return [(float(part), part) if place % 2 else part for place, part in enumerate(parts)]


def with_facts(base: str, differences: Facts, config: str | None = None) -> str:
    parts = [config] if config else []
    parts += [f"{key}={as_text(differences[key])}" for key in sorted(differences)]
    return f"{base} ({', '.join(parts)})" if parts else base
