"""Which runs share a row or a column of a table: those with the same label. Every difference shows in it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from offbench.runs.record import RunRecord, canonical
from offbench.settings import as_text

Facts = Mapping[str, Any]


def dataset_labels(records: Sequence[RunRecord]) -> list[str]:
    """One label for runs on the same data, cut the same way and scored in the same environment."""
    first_names: dict[str, str] = {}
    names, bases = [], []
    for record in records:
        dataset = record.experiment.dataset
        # The same data under two names is one dataset, and takes the first.
        names.append(first_names.setdefault(dataset.lineage[0], dataset.origin.name))
        bases.append(names[-1] + dataset.origin.label.removeprefix(dataset.origin.name))
    sources, cuts = [_source_facts(record) for record in records], [_cut_facts(record) for record in records]
    scoring = [_scoring_facts(record) for record in records]
    envs = [(name, source["env"]) for name, source in zip(names, sources, strict=True)]
    differences = zip(
        _differences(names, sources), _differences(envs, scoring), _differences(bases, cuts), strict=True
    )
    return [
        _label(base, source | score | cut)
        for base, (source, score, cut) in zip(bases, differences, strict=True)
    ]


def agent_labels(records: Sequence[RunRecord], datasets: Sequence[str]) -> list[str]:
    """One label for an agent's runs with the same settings.

    Presets and defaults that follow the dataset do not split a column across rows.
    """
    agents = [record.experiment.agent for record in records]
    facts = [_agent_facts(record) for record in records]
    across_rows = _differences(agents, _choices(records, facts))
    cells = [
        (agent, dataset, canonical(each))
        for agent, dataset, each in zip(agents, datasets, across_rows, strict=True)
    ]
    return [
        _label(agent, across | within)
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
        for key, value in (own | selection.settings).items():
            facts[key].append(value)
    return facts


def _agent_facts(record: RunRecord) -> Facts:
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
    values: dict[Hashable, dict[str, set[bytes]]] = defaultdict(lambda: defaultdict(set))
    for group, own in zip(groups, facts, strict=True):
        for key, value in own.items():
            values[group][key].add(canonical(value))
    return [
        {key: value for key, value in own.items() if len(values[group][key]) > 1}
        for group, own in zip(groups, facts, strict=True)
    ]


def _label(base: str, differences: Facts) -> str:
    parts: Iterable[str] = (f"{key}={as_text(differences[key])}" for key in sorted(differences))
    return f"{base} ({', '.join(parts)})" if differences else base
