"""From trials to stacks: skip what is done, resume what was begun, and stack the rest."""

import errno
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rich.progress import Progress

from offbench import stopping
from offbench.engine.choice import EngineChoice
from offbench.engine.devices import device_name
from offbench.errors import InputError
from offbench.experiment.config import Trial
from offbench.experiment.memory import stack_width
from offbench.locks import locked
from offbench.notes import NOTICE
from offbench.runs.folder import LOCK, RECORD, Run, open_run
from offbench.runs.git import GitState, read_git_state
from offbench.terminal import progress_bar
from offbench.training.launch import forcing
from offbench.training.launch.resuming import check_folder, complete_finished_run
from offbench.training.launch.slots import Slots, Stack, arrange
from offbench.training.process_group import ALONE, ProcessGroup
from offbench.training.provenance import starting_record
from offbench.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    """Where and how trials train. None of it is part of a run's identity."""

    out: Path
    engine: EngineChoice
    stack_size: int
    progress: bool = False
    requested_seeds: tuple[int, ...] = ()
    wait: bool = True
    """If not, a seed that another process is training raises BusyError."""
    git: GitState | None = field(default_factory=read_git_state)
    rerun_in: Slots | None = None
    """For a rerun, the slots of its original's stack."""

    def folder(self, trial: Trial) -> Path:
        path = trial.path(self.out)
        return forcing.working_folder(path) if trial.config.options.force else path

    def earlier_runs(self, trials: Sequence[Trial]) -> dict[int, Run]:
        """By each trial's place in `trials`."""
        folders = enumerate(map(self.folder, trials))
        return {place: open_run(folder) for place, folder in folders if (folder / RECORD).exists()}

    def outcome(self, trial: Trial) -> Run:
        """A forced run that failed is still beside the one that it was to replace."""
        folder = self.folder(trial)
        return open_run(folder if (folder / RECORD).exists() else trial.path(self.out))


def train_trials(trials: Sequence[Trial], launch: Launch, group: ProcessGroup = ALONE) -> list[Run]:
    skip_finished(trials, launch)
    with progress_bar(visible=launch.progress) as progress:
        for _, planned in plan_stacks(trials, launch):
            # One stack's locks at a time, since a process may have only so many files open.
            with _locked(planned, launch):
                # Another process may have been at them meanwhile.
                for stack in plan_stacks(planned, launch):
                    _train_stack(stack, launch, group, progress)
                for trial in planned:
                    forcing.replace_if_finished(trial.path(launch.out))
    return [launch.outcome(trial) for trial in trials]


def skip_finished(trials: Sequence[Trial], launch: Launch) -> None:
    """Refuse a folder that cannot be trusted before anything trains, and see to the runs that are done."""
    done = []
    for trial in (trial for trial in trials if trial.path(launch.out).exists()):
        with _locked([trial], launch):
            forcing.replace_if_finished(trial.path(launch.out))
            run = launch.earlier_runs([trial]).get(0)
            check_folder(trial, launch.folder(trial), run)
            if run and run.status == "done":
                complete_finished_run(trial, run)
                done.append(str(trial.seed))
    if done:
        log.log(
            NOTICE, "Already done: seed%s %s. --force trains again.", "s" * (len(done) > 1), ", ".join(done)
        )


def plan_stacks(trials: Sequence[Trial], launch: Launch) -> list[Stack]:
    return arrange(trials, launch.earlier_runs(trials), launch.stack_size, launch.rerun_in)


def _train_stack(stack: Stack, launch: Launch, group: ProcessGroup, progress: Progress) -> None:
    slots, members = stack
    stopping.check()
    config, earlier = members[0].config, launch.earlier_runs(members)
    choice = launch.engine if config.is_static else replace(launch.engine, mode="eager")
    records = {place: run.record for place, run in earlier.items()}
    recorded = [each.engine for each in records.values() if each.device == device_name(choice.device)]
    width = stack_width(config, len(slots.seeds))
    engine = choice.engine_for(config.updates, width, next(iter(recorded), None), config.is_shipped)
    # A slot that is not trained here is still filled, since the others' rounding follows the stack's size.
    trials, runs = [Trial(config, seed) for seed in slots.seeds], {}
    for place, trial in enumerate(members):
        record = starting_record(
            trial,
            slots.seeds,
            slots.keys,
            launch.requested_seeds,
            engine,
            records.get(place),
            launch.out,
            launch.git,
        )
        record.is_rerun, slot = launch.rerun_in is not None, slots.slot_of(trial)
        trials[slot], runs[slot] = trial, Run(launch.folder(trial), record)
    Trainer(trials, runs, engine, group).train(progress)
    if all(run.status == "done" for run in runs.values()):
        group.wait_for_all()  # The other workers' last checkpoints are in this run's folder.


@contextmanager
def _locked(trials: Sequence[Trial], launch: Launch) -> Iterator[None]:
    try:
        with ExitStack() as held:
            # In one order, so that no two processes wait for each other.
            for path in sorted(trial.path(launch.out) for trial in trials):
                held.enter_context(locked(path / LOCK, f"training {path}", launch.wait))
                for leftover in path.glob("**/.*.partial"):
                    leftover.unlink()
            yield
    except OSError as error:
        if error.errno != errno.EMFILE:
            raise
        raise InputError(
            f"A stack of {len(trials):,} seeds needs more open files than this process may have. Lower "
            "--stack, or raise `ulimit -n`."
        ) from None
