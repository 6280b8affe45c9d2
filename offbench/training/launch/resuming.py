"""Whether what a run's folder holds is whole and its own, so that training can go on from it or skip it."""

import logging
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from offbench.dynamics.fit import Fit
from offbench.errors import InputError
from offbench.experiment.config import Trial
from offbench.nets.tensor_files import load_if_sound, read_note
from offbench.policies.files import CheckpointNote, build_policy, save_policy
from offbench.runs.folder import (
    BEST_POLICY,
    DYNAMICS,
    EVALUATIONS,
    METRICS,
    POLICY,
    RECORD,
    TENSORBOARD,
    UNFINISHED_FIT,
    Run,
    checkpoint_path,
    checkpoint_steps,
    snapshot_path,
)
from offbench.runs.record import Experiment, canonical
from offbench.training.provenance import started_from
from offbench.training.tensorboard import TensorBoardLog
from offbench.training.wandb import send_finished_run

log = logging.getLogger(__name__)


def check_folder(trial: Trial, folder: Path, run: Run | None) -> None:
    """A damaged tensor file is no fault here, since training can go back past it. A newer one is refused."""
    experiment, steps = trial.config.experiment, checkpoint_steps(folder)

    def refuse(name: str, fault: str, remedy: str) -> InputError:
        return InputError(
            f"{folder / name} {fault}. {remedy}, or train again: add --force, or remove {folder}."
        )

    if run and (run.seed, run.record.experiment.key) != (trial.seed, experiment.key):
        raise refuse(RECORD, "is another run's", "Move that run away")
    if (
        run
        and (then := run.record.started_from)
        and (now := started_from(trial))
        and then.sha256 != now.sha256
    ):
        raise refuse(
            RECORD, f"started from other weights than {now.path} has", "Give that source or another --out"
        )
    for file, step in ((folder / POLICY, None), *((checkpoint_path(folder, step), step) for step in steps)):
        if (note := read_note(file, CheckpointNote)) and not _is_own(note, trial, step):
            raise refuse(file.name, "is another run's", "Move it away")
    read_note(folder / UNFINISHED_FIT, object)
    fit, recorded = read_note(folder / DYNAMICS, Fit), run and run.record.dynamics
    if fit and recorded and canonical(asdict(fit)) != canonical(recorded):
        raise refuse(DYNAMICS, "is another run's", "Move it away")

    reached = run.record.step if run and run.status == "done" else max(steps, default=0)
    if reached and not run:
        raise refuse(RECORD, "is gone", "Restore it")
    if reached and run:
        found = Counter(episode.step for episode in run.read_evaluations())
        if lost := [
            step for step in _evaluated_by(experiment, reached) if found[step] != experiment.eval_episodes
        ]:
            raise refuse(EVALUATIONS, f"lacks the evaluation of step {lost[0]:,}", "Restore it")
        if not (folder / METRICS).exists():
            log.warning("%s is gone, and with it the losses up to step %s.", folder / METRICS, f"{reached:,}")


def complete_finished_run(trial: Trial, run: Run) -> None:
    """Write what is missing and can be rebuilt, and say what only training again would give."""
    config, options, folder, step = trial.config, trial.config.options, run.path, run.record.step
    if load_if_sound(folder / POLICY, object) is None:
        if (saved := load_if_sound(checkpoint_path(folder, step), CheckpointNote)) is None:
            raise InputError(
                f"{folder} has neither a whole policy nor a whole last checkpoint. Restore one, or train "
                "again: add --force, or remove the folder."
            )
        policy = build_policy(config.settings.agent_class, config.settings.agent, *saved)
        save_policy(folder / POLICY, config.experiment.agent, policy, 0)
        log.info("Rebuilt %s from the last checkpoint.", folder / POLICY)
    if options.tensorboard and not (folder / TENSORBOARD).exists():
        tensorboard = TensorBoardLog(run)
        tensorboard.restart()
        tensorboard.show(run.read_metrics(), run.read_evaluations(), is_last=True)
    if options.wandb:
        send_finished_run(run, options.wandb)
    snapshots = [snapshot_path(folder, each) for each in _evaluated_by(config.experiment, step)]
    for option, files in (("save_policies", snapshots), ("keep_best", [folder / BEST_POLICY])):
        if getattr(options, option) and not all(file.exists() for file in files):
            log.warning(
                "Seed %d was trained without --%s, so it lacks those policies. --force trains it again.",
                run.seed,
                option.replace("_", "-"),
            )


def _is_own(note: CheckpointNote, trial: Trial, step: int | None) -> bool:
    experiment = trial.config.experiment
    settings = experiment.added_settings | experiment.config
    return (
        (note.seed, note.agent, note.steps) == (trial.seed, experiment.agent, experiment.schedule_steps)
        and all(canonical(value) == canonical(settings.get(key)) for key, value in note.config.items())
        and note.run in (None, experiment.key)
        and note.step in (None, step)
    )


def _evaluated_by(experiment: Experiment, step: int) -> list[int]:
    ends = (end for end in (experiment.steps, experiment.total_steps) if 0 < end <= step)
    return sorted({*range(experiment.eval_every, step + 1, experiment.eval_every), *ends})
