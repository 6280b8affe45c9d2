"""Runs of the first release, which the command that began them still finds.

That release had fewer presets and no defaults by the kind of data. Its identity of a run counted
settings that had no effect, but not the kind of action, column names or an environment's registration. So the
same command may now have another.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from offbench.agents.registry import NamedAgent
from offbench.errors import InputError, NewerFormatError
from offbench.experiment.config import RunConfig
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.nets.tensor_files import read_note
from offbench.runs.folder import POLICY, RECORD, checkpoint_path, checkpoint_steps, open_run, run_path, slug
from offbench.runs.record import IDENTITY_VERSION, Experiment, canonical
from offbench.settings import as_text


def configure_in(out: Path, agent: NamedAgent, source: Source, asked: RunOptions) -> RunConfig:
    """Today's config, unless `out` holds only a run that the first release began under this command."""
    today = configure(agent, source, asked)
    folder = run_path(out, today.experiment, 0).parent
    if agent.code or any(folder.glob(f"*/{RECORD}")):
        return today
    for old_folder, old in _released_experiments(folder.parent, agent.name):
        if isinstance(old, NewerFormatError):
            with suppress(InputError):  # Only its folder's name can show whether it is this run.
                then = configure(agent, source, asked, today.experiment.presets)
                if run_path(out, _as_released(then.experiment), 0).parent == old_folder:
                    return replace(then, experiment=_as_released(then.experiment))
            continue
        if not set(old.changed_settings) <= {*asked.config, *today.experiment.changed_settings}:
            continue
        try:
            then = configure(agent, source, asked, old.presets)
        except InputError:
            continue
        if _as_released(then.experiment).key == old.key and _read_alike(old_folder, then):
            notes = _differences(old, today.experiment)
            # --force replaces the old run, unless the new one would not be the same experiment.
            return (
                today if asked.force and notes else replace(then, experiment=old, notes=(*then.notes, *notes))
            )
    return today


def _as_released(experiment: Experiment) -> Experiment:
    return replace(experiment, discrete=None, column_names=None, env_code=None)


def _released_experiments(folder: Path, agent: str) -> Iterator[tuple[Path, Experiment | NewerFormatError]]:
    for candidate in sorted(folder.glob(f"{slug(agent)}-*")):
        try:
            experiment = open_run(next(candidate.glob(f"*/{RECORD}")).parent).record.experiment
        except NewerFormatError as error:
            yield candidate, error
        except (InputError, StopIteration):
            continue
        else:
            if experiment.identity < IDENTITY_VERSION:
                yield candidate, experiment


def _read_alike(folder: Path, config: RunConfig) -> bool:
    """A policy and a checkpoint know the kind of action and the column names, which their run did not."""
    if config.experiment.discrete is None and config.experiment.column_names is None:
        return True
    names = canonical(config.dataset.column_names)
    for run in folder.glob("seed-*"):
        files = [run / POLICY, *(checkpoint_path(run, step) for step in checkpoint_steps(run))]
        for note in filter(None, (read_note(file, dict) for file in files)):
            renamed = note["column_names"] and canonical(note["column_names"]) != names
            if renamed or note["discrete"] != config.dataset.discrete:
                return False
    return True


def _differences(old: Experiment, today: Experiment) -> list[str]:
    before, now = (
        today.added_settings
        | each.config
        | {key: vars(each)[key] for key in ("steps", "eval_every", "eval_episodes")}
        for each in (old, today)
    )
    moved = [key for key in now if canonical(before.get(key)) != canonical(now[key])]
    facts = []
    if moved:
        facts.append(
            "gave it other settings: " + ", ".join(f"{key}={as_text(before.get(key))}" for key in moved)
        )
    if today.env_code and today.task:
        facts.append(f"did not record the arguments and the code of {today.task.env_id}")
    return [
        f"An earlier release began this run, and {fact}. The run goes on as it began. To train a new one "
        "beside it, add --force, or give another --out."
        for fact in facts
    ]
