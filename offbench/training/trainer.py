"""Trains one stack of trials, and sees to what is due at each pause: logs, evaluations and checkpoints."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

import torch
from rich.progress import Progress

from offbench import stopping
from offbench.engine.engine import Engine
from offbench.errors import InputError, NewerFormatError, TrainingError, WriteError
from offbench.experiment.config import Trial
from offbench.notes import NOTICE
from offbench.policies.files import save_policy
from offbench.runs.folder import POLICY, RECORD, Run, checkpoint_steps
from offbench.training import best_policy
from offbench.training.backlog import Backlog
from offbench.training.callbacks import Event
from offbench.training.checkpoints import (
    discard_staged,
    keep_checkpoints,
    publish_checkpoint,
    restore_checkpoints,
    stage_checkpoints,
)
from offbench.training.dynamics_fits import fit_stack_dynamics
from offbench.training.evaluations import Evaluations
from offbench.training.learner import Learner
from offbench.training.process_group import ProcessGroup
from offbench.training.stack_runs import StackRuns
from offbench.training.wandb import WandbLog
from offbench.training.warm_start import copy_dynamics, warm_start

log = logging.getLogger(__name__)


class Trainer:
    learner: Learner
    evaluations: Evaluations

    def __init__(
        self, trials: Sequence[Trial], runs: Mapping[int, Run], engine: Engine, group: ProcessGroup
    ) -> None:
        """`runs` has the run of each slot that is to be trained."""
        self.trials, self.config, self.engine, self.group = trials, trials[0].config, engine, group
        self.experiment, self.options = self.config.experiment, self.config.options
        self.resumed = [slot for slot, run in runs.items() if (run.path / RECORD).exists()]
        self.backlog = Backlog()
        self.runs = StackRuns(runs, self.options, engine, self.backlog.catch_up)
        shortest_phase = min(filter(None, (self.experiment.steps, self.experiment.online_steps)))
        self.log_every = min(1000, max(1, shortest_phase // 10))

    def train(self, progress: Progress) -> None:
        """Leave every run done, failed or interrupted."""
        with stopping.deferring():
            try:
                with self.engine.running(), ExitStack() as cleanup:
                    start = self._set_up(progress, cleanup)
                    if self.runs.live:
                        self._train(start, progress, cleanup)
            except (WriteError, NewerFormatError):
                raise
            except Exception as error:
                expected = isinstance(error, InputError | TrainingError | OSError)
                if not expected:
                    log.exception("Training stopped on an unexpected error.")
                for logger in self.runs.live.values():
                    logger.fail(str(error) if expected else repr(error))
            finally:
                for logger in self.runs.live.values():
                    with suppress(WriteError):  # It would hide the first one.
                        logger.save("interrupted")

    def _set_up(self, progress: Progress, cleanup: ExitStack) -> int:
        """Return the step to go on from."""
        for slot in self.resumed:  # Noted now, since a dynamics fit may come first.
            logger = self.runs.loggers[slot]
            logger.record.resumed_from.append(max(checkpoint_steps(logger.run.path), default=0))
        self.runs.save_logs()
        for slot, logger in self.runs.live.items():
            copy_dynamics(self.trials[slot], logger.run.path)
        dynamics = fit_stack_dynamics(self.trials, self.runs.live, self.engine, progress)
        self.learner = cleanup.enter_context(closing(Learner(self.trials, self.engine, dynamics, self.group)))
        warm_start(self.learner, self.trials)
        self.evaluations = Evaluations(self.trials, self.learner, self.runs, self.backlog)
        cleanup.callback(self.evaluations.close)
        cleanup.callback(self._abandon_backlog)
        step = (
            restore_checkpoints(self.learner.state, self.runs.folders(self.runs.live), self.group)
            if self.runs.live
            else 0
        )
        for slot, logger in self.runs.live.items():
            logger.rewind(step)
            best_policy.publish(logger.run.path, logger.best_step())
            if slot in self.resumed:
                logger.record.resumed_from[-1] = step
                log.log(NOTICE, "Training resumes from step %s.", f"{step:,}")
            if self.options.wandb:
                self._log_to_wandb(slot, self.options.wandb, cleanup)
        self.runs.save_logs()
        return step

    def _log_to_wandb(self, slot: int, project: str, cleanup: ExitStack) -> None:
        logger = self.runs.loggers[slot]
        copy = WandbLog(logger.run, project)

        def show(event: Event) -> None:
            """W&B takes no earlier step, so later metrics wait for an evaluation that is under way."""
            last = self.backlog.first_step() or logger.record.step
            copy.show([line for line in logger.metrics if line["step"] <= last], logger.episodes)

        self.runs.callbacks[slot].add(show)
        cleanup.callback(lambda: copy.close(logger.record.status == "done"))

    def _train(self, start: int, progress: Progress, cleanup: ExitStack) -> None:
        experiment, total, checkpoint_every = (
            self.experiment,
            self.experiment.total_steps,
            self.config.checkpoint_every,
        )
        seeds = ",".join(str(logger.record.seed) for logger in self.runs.live.values())
        label = f"{experiment.agent}, seed{'s' * (',' in seeds)} {seeds}"
        bar = progress.add_task(label, total=total, completed=start)
        cleanup.callback(progress.remove_task, bar)
        # A callback may read or stop the run as it is at its step, and processes must agree on checkpoints.
        always_waits = bool(self.options.callbacks) or self.group.size > 1
        if experiment.start and not start:
            self.evaluations.begin(0, self.runs.live)
        for step in self.learner.run(start, (self.log_every, experiment.eval_every, checkpoint_every)):
            progress.update(bar, completed=step, description=label + self.evaluations.latest_return)
            failures, ends_a_phase = self.learner.failures(), step in (experiment.steps, total)
            for slot, logger in self.runs.live.items():
                logger.record.step = step
                if slot in failures:
                    logger.fail(failures[slot])
            if ends_a_phase or step % self.log_every == 0:
                self._log_metrics(step)
            if evaluates := ends_a_phase or step % experiment.eval_every == 0:
                self.evaluations.begin(step, self.runs.live, is_awaited=always_waits or step == total)
            halts = step < total and self.group.must_stop(step, not self.runs.live)
            self._stop_early(step, evaluates)
            if halts or step == total or step % checkpoint_every == 0:
                self._checkpoint(step)
                self._stop_early(step, evaluates)
            self.backlog.catch_up(0 if halts else self.evaluations.most_under_way())
            if halts and self.runs.live:
                log.log(NOTICE, "Saved step %s.", f"{step:,}")
                raise KeyboardInterrupt
            # After an early stop, the other workers are told at the next poll.
            if not self.runs.live and (
                halts or self.group.size == 1 or self.runs.loggers[0].record.status == "failed"
            ):
                return
        self._finish(total, self.runs.live)

    def _log_metrics(self, step: int) -> None:
        metrics = self.learner.state.metrics
        by_slot = torch.cat(list(metrics.values()), 1).tolist() if metrics else [[]] * len(self.trials)
        for slot, logger in self.runs.live.items():
            values = self.learner.source_metrics(slot) | dict(zip(metrics, by_slot[slot], strict=True))
            logger.log_metrics(step, values)
            for problem, details in self.learner.warnings(slot, step, values).items():
                logger.warn_once(problem, details)
        self.runs.call_back("log", self.runs.live, self.learner.policy)

    def _stop_early(self, step: int, is_evaluated: bool) -> None:
        slots = [slot for slot, logger in self.runs.live.items() if logger.wants_to_stop]
        if slots and step < self.experiment.total_steps:
            if not is_evaluated:
                self.evaluations.begin(step, slots)
            # Done first: from a checkpoint of this step, a run that was killed now would go on past its stop.
            folders = self.runs.folders(slots)
            self._finish(step, slots)
            stage_checkpoints(self.learner.state, folders, step)
            for folder in folders.values():
                publish_checkpoint(folder, step, kept=1)

    def _checkpoint(self, step: int) -> None:
        slots = self.runs.with_finite_weights(step, self.runs.live, self.learner.has_finite_weights())
        stage_checkpoints(self.learner.state, self.runs.folders(slots), step)
        self.backlog.add(step, (), partial(self._publish_checkpoints, step, slots))
        self.backlog.catch_up(self.evaluations.most_under_way())

    def _publish_checkpoints(self, step: int, slots: Collection[int]) -> None:
        self.runs.save_logs()
        for folder in self.runs.folders(slots).values():
            publish_checkpoint(folder, step)
        if self.options.callbacks:
            self.runs.call_back("checkpoint", slots, self.learner.policy)
            self.runs.save_logs()

    def _abandon_backlog(self) -> None:
        self.backlog.abandon()
        for logger in self.runs.loggers.values():
            discard_staged(logger.run.path)

    def _finish(self, step: int, slots: Collection[int]) -> None:
        for slot, logger in self.runs.among(slots).items():
            save_policy(logger.run.path / POLICY, self.experiment.agent, self.learner.policy, slot)
            logger.record.stopped_early = step < self.experiment.total_steps
            logger.save("done")
            keep_checkpoints(logger.run.path, step, 1)
            best_policy.remove_candidates(logger.run.path)
