"""What a user should know where a run is unlike the one that it starts from."""

from collections.abc import Iterator

from offbench.experiment.settings import Settings
from offbench.experiment.start.point import ONLINE_ROWS, StartingPoint
from offbench.runs.record import Experiment, canonical
from offbench.settings import as_text, stored


def differing_settings(start: StartingPoint, settings: Settings) -> str:
    """The source's values, as `--set` takes them."""
    theirs = {
        key: as_text(start.config[key])
        for key, value in stored(settings.agent).items()
        if key in start.config and canonical(value) != canonical(start.config[key])
    }
    return ", ".join(
        f"{key}={text.partition('@')[0] if key == 'network' else text}" for key, text in theirs.items()
    )


def start_notes(start: StartingPoint, experiment: Experiment, settings: Settings) -> Iterator[str]:
    source, record = start.source, experiment.start
    assert record
    if start.is_same_agent and (changed := differing_settings(start, settings)):
        yield f"The source had other settings than this run: {changed}."
    replays = settings.agent_class.traits().bootstraps
    if replays and ONLINE_ROWS in start.first.shapes and not record.online_rows:
        yield "The rows that the source gathered online are not taken over."
    is_same_data = source and source.dataset.fingerprint == experiment.dataset.fingerprint
    if source and not is_same_data:
        yield f"The source was trained on other data, {source.dataset.origin.label}. Its normalizer stays."
    if source and source.task and experiment.task and source.task.env_id != experiment.task.env_id:
        yield f"The source was trained for {source.task.env_id}, and not for {experiment.task.env_id}."
    if experiment.holdout and not (source and is_same_data and source.holdout == experiment.holdout):
        yield "The source may have been trained on the episodes that this run holds out."
    elif experiment.holdout and record.seed is not None:
        yield f"Seeds other than {record.seed} hold out episodes that the source was trained on."
