"""Trains one stack of trials, and sees to what is due at each pause: logs, evaluations and checkpoints."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from offbench import stopping
from offbench.engine.engine import Engine
from offbench.errors import InputError, NewerFormatError, TrainingError, WriteError
from offbench.evaluation.evaluator import Evaluator
from offbench.evaluation.workers import Parts
from offbench.executors.cores import usable_cores
from offbench.experiment.config import Trial
from offbench.grouping import grouped
from offbench.notes import NOTICE
from offbench.policies.files import save_policy
from offbench.policies.runner import ModuleRunner, actions_along
from offbench.policies.snapshot import on_cpu
from offbench.runs.folder import POLICY, RECORD, Run, checkpoint_steps, snapshot_path
from offbench.training import best_policy
from offbench.training.backlog import Backlog
from offbench.training.callbacks import Callbacks, Event, Kind
from offbench.training.checkpoints import (
    discard_staged,
    keep_checkpoints,
    publish_checkpoint,
    restore_checkpoints,
    stage_checkpoints,
)
from offbench.training.dynamics_fits import fit_stack_dynamics
from offbench.training.learner import Learner
from offbench.training.process_group import ProcessGroup
from offbench.training.provenance import peak_memory_mb
from offbench.training.run_logger import RunLogger
from offbench.training.wandb import WandbLog
from offbench.training.warm_start import copy_dynamics, warm_start

log = logging.getLogger(__name__)


class Trainer:
    """A seed that has ended, or has no run here, keeps its slot unheard, so that the others' bytes stay."""

    learner: Learner

    def __init__(
        self, trials: Sequence[Trial], runs: Mapping[int, Run], engine: Engine, group: ProcessGroup
    ) -> None:
        """`runs` has the run of each slot that is to be trained."""
        self.trials, self.config, self.engine, self.group = trials, trials[0].config, engine, group
        self.experiment, self.options = self.config.experiment, self.config.options
        self.resumed = [slot for slot, run in runs.items() if (run.path / RECORD).exists()]
        self.backlog = Backlog()
        self.loggers = {
            slot: RunLogger(run, self.options.tensorboard, self.backlog.catch_up)
            for slot, run in runs.items()
        }
        self.callbacks = {slot: Callbacks(self.options.callbacks) for slot in runs}
        shortest_phase = min(filter(None, (self.experiment.steps, self.experiment.online_steps)))
        self.log_every = min(1000, max(1, shortest_phase // 10))
        self.evaluator: Evaluator | None = None
        self._latest_return = ""

    @property
    def live(self) -> dict[int, RunLogger]:
        return {slot: logger for slot, logger in self.loggers.items() if logger.record.status == "running"}

    def train(self, progress: Progress) -> None:
        """Leave every run done, failed or interrupted."""
        with stopping.deferring():
            try:
                with self.engine.running(), ExitStack() as cleanup:
                    start = self._set_up(progress, cleanup)
                    if self.live:
                        self._train(start, progress, cleanup)
            except (WriteError, NewerFormatError):
                raise
            except Exception as error:
                expected = isinstance(error, InputError | TrainingError | OSError)
                if not expected:
                    log.exception("Training stopped on an unexpected error.")
                for logger in self.live.values():
                    logger.fail(str(error) if expected else repr(error))
            finally:
                for logger in self.live.values():
                    with suppress(WriteError):  # It would hide the first one.
                        logger.save("interrupted")

    def _set_up(self, progress: Progress, cleanup: ExitStack) -> int:
        """Return the step to go on from."""
        for slot in self.resumed:  # Noted now, since a dynamics fit may come first.
            logger = self.loggers[slot]
            logger.record.resumed_from.append(max(checkpoint_steps(logger.run.path), default=0))
        self._save_logs()
        for slot, logger in self.live.items():
            copy_dynamics(self.trials[slot], logger.run.path)
        dynamics = fit_stack_dynamics(self.trials, self.live, self.engine, progress)
        self.learner = cleanup.enter_context(closing(Learner(self.trials, self.engine, dynamics, self.group)))
        warm_start(self.learner, self.trials)
        if self.experiment.eval_episodes and self.experiment.task and self.live:
            seeds = [trial.seed for trial in self.trials]
            episodes, count = (
                self.experiment.eval_episodes,
                self.experiment.total_steps // self.experiment.eval_every,
            )
            takes_goal = self.learner.policy.signature.takes_goal
            self.evaluator = Evaluator(self.experiment.task, seeds, episodes, None, max(1, count), takes_goal)
            cleanup.callback(self.evaluator.close)
        cleanup.callback(self._abandon_backlog)
        step = (
            restore_checkpoints(self.learner.state, self._folders(self.live), self.group) if self.live else 0
        )
        for slot, logger in self.live.items():
            logger.rewind(step)
            best_policy.publish(logger.run.path, logger.best_step())
            if slot in self.resumed:
                logger.record.resumed_from[-1] = step
                log.log(NOTICE, "Training resumes from step %s.", f"{step:,}")
            if self.options.wandb:
                self._log_to_wandb(slot, self.options.wandb, cleanup)
        self._save_logs()
        return step

    def _log_to_wandb(self, slot: int, project: str, cleanup: ExitStack) -> None:
        logger = self.loggers[slot]
        copy = WandbLog(logger.run, project)

        def show(event: Event) -> None:
            """W&B takes no earlier step, so later metrics wait for an evaluation that is under way."""
            last = self.backlog.first_step() or logger.record.step
            copy.show([line for line in logger.metrics if line["step"] <= last], logger.episodes)

        self.callbacks[slot].add(show)
        cleanup.callback(lambda: copy.close(logger.record.status == "done"))

    def _train(self, start: int, progress: Progress, cleanup: ExitStack) -> None:
        experiment, total, checkpoint_every = (
            self.experiment,
            self.experiment.total_steps,
            self.config.checkpoint_every,
        )
        seeds = ",".join(str(logger.record.seed) for logger in self.live.values())
        label = f"{experiment.agent}, seed{'s' * (',' in seeds)} {seeds}"
        bar = progress.add_task(label, total=total, completed=start)
        cleanup.callback(progress.remove_task, bar)
        # A callback may read or stop the run as it is at its step, and processes must agree on checkpoints.
        always_waits = bool(self.options.callbacks) or self.group.size > 1
        if experiment.start and not start:
            self._evaluate(0, self.live)
        for step in self.learner.run(start, (self.log_every, experiment.eval_every, checkpoint_every)):
            progress.update(bar, completed=step, description=label + self._latest_return)
            failures, ends_a_phase = self.learner.failures(), step in (experiment.steps, total)
            for slot, logger in self.live.items():
                logger.record.step = step
                if slot in failures:
                    logger.fail(failures[slot])
            if ends_a_phase or step % self.log_every == 0:
                self._log_metrics(step)
            if evaluates := ends_a_phase or step % experiment.eval_every == 0:
                self._evaluate(step, self.live, is_awaited=always_waits or step == total)
            halts = step < total and self.group.must_stop(step, not self.live)
            self._stop_early(step, evaluates)
            if halts or step == total or step % checkpoint_every == 0:
                self._checkpoint(step)
                self._stop_early(step, evaluates)
            self.backlog.catch_up(0 if halts else self._evaluations_ahead())
            if halts and self.live:
                log.log(NOTICE, "Saved step %s.", f"{step:,}")
                raise KeyboardInterrupt
            # After an early stop, the other workers are told at the next poll.
            if not self.live and (halts or self.group.size == 1 or self.loggers[0].record.status == "failed"):
                return
        self._finish(total, self.live)

    def _log_metrics(self, step: int) -> None:
        metrics = self.learner.state.metrics
        by_slot = torch.cat(list(metrics.values()), 1).tolist() if metrics else [[]] * len(self.trials)
        for slot, logger in self.live.items():
            values = self.learner.source_metrics(slot) | dict(zip(metrics, by_slot[slot], strict=True))
            logger.log_metrics(step, values)
            for problem, details in self.learner.warnings(slot, step, values).items():
                logger.warn_once(problem, details)
        self._call_back("log", self.live)

    def _evaluate(self, step: int, slots: Collection[int], is_awaited: bool = True) -> None:
        """Begin an evaluation. The backlog writes it down, at once if it `is_awaited`."""
        slots, finite = list(self._among(slots)), self._has_finite_weights()
        is_awaited = is_awaited or not all(finite[slot] for slot in slots)
        for slot in slots:
            logger = self.loggers[slot]
            if self.experiment.holdout:
                logger.log_metrics(step, {"holdout_action_error": self._holdout_error(slot)})
            if self.options.save_policies and finite[slot]:
                self._save_policy(snapshot_path(logger.run.path, step), slot)
            if self.options.keep_best and finite[slot]:
                self._save_policy(best_policy.candidate_path(logger.run.path, step), slot)
        slots, parts = list(self._among(slots)), []
        if self.evaluator:
            parts = self.evaluator.begin(ModuleRunner(on_cpu(self.learner.policy)), slots, is_awaited)
        metrics = {slot: dict(self.loggers[slot].record.last_metrics) for slot in slots}
        self.backlog.add(step, parts, partial(self._log_evaluation, step, parts, metrics, finite))
        self.backlog.catch_up(0 if is_awaited else self._evaluations_ahead())

    def _evaluations_ahead(self) -> int:
        """How many may be under way while training goes on. Its threads are slow on cores that they share."""
        if not self.evaluator:
            return 0
        has_spare_cores = self.engine.device.type != "cpu" or usable_cores() > self.engine.threads
        return self.evaluator.at_once - (not has_spare_cores)

    def _log_evaluation(
        self, step: int, parts: Parts, metrics: Mapping[int, Mapping[str, float]], finite: Sequence[bool]
    ) -> None:
        """`metrics` has those of each evaluated slot, as they were at that step."""
        if self.evaluator:
            played = self.evaluator.result(parts, list(metrics))
            for slot, logger in self._among(metrics).items():
                if slot in played:
                    logger.log_evaluation(step, played[slot])
                else:
                    logger.fail(f"The evaluation at step {step:,} stopped. {self.evaluator.failures[slot]}")
        self._call_back("evaluation", metrics)
        for logger in self._with_finite_weights(step, metrics, finite).values():
            if self.options.keep_best:
                best_policy.judge(logger.run.path, step, logger.best_step())
        self._save_logs()
        for slots in grouped(self._among(metrics), lambda slot: self.loggers[slot].setting).values():
            self._announce(step, [self.loggers[slot] for slot in slots], [metrics[slot] for slot in slots])

    def _announce(
        self, step: int, loggers: Sequence[RunLogger], metrics: Sequence[Mapping[str, float]]
    ) -> None:
        """One line for the seeds of one setting."""
        returns = [logger.mean_returns()[step] for logger in loggers] if self.evaluator else []
        facts = [f"return {', '.join(f'{each:.1f}' for each in returns)}"] if returns else []
        self._latest_return = f", return {np.mean(returns):.1f}" if returns else ""
        for name in ("rollout_length", "rollouts_off_data", "holdout_action_error"):
            if values := [each[name] for each in metrics if name in each]:
                facts.append(f"{name.replace('_', ' ')} {', '.join(f'{value:.3g}' for value in values)}")
        log.info("; ".join([f"Step {step:,} of {self.experiment.total_steps:,}{loggers[0].setting}", *facts]))

    def _holdout_error(self, slot: int) -> float:
        trial, policy = self.trials[slot], self.learner.policy
        held = trial.config.observed.select(np.flatnonzero(trial.held_out()))
        scaling = policy.scaling.slot(slot).to(torch.device("cpu"))
        return float(scaling.action_error(actions_along(policy, held)[slot], torch.tensor(held.actions)))

    def _stop_early(self, step: int, is_evaluated: bool) -> None:
        slots = [slot for slot, logger in self.live.items() if logger.wants_to_stop]
        if slots and step < self.experiment.total_steps:
            if not is_evaluated:
                self._evaluate(step, slots)
            # Done first: from a checkpoint of this step, a run that was killed now would go on past its stop.
            folders = self._folders(slots)
            self._finish(step, slots)
            stage_checkpoints(self.learner.state, folders, step)
            for folder in folders.values():
                publish_checkpoint(folder, step, kept=1)

    def _checkpoint(self, step: int) -> None:
        slots = self._with_finite_weights(step, self.live, self._has_finite_weights())
        stage_checkpoints(self.learner.state, self._folders(slots), step)
        self.backlog.add(step, (), partial(self._publish_checkpoints, step, slots))
        self.backlog.catch_up(self._evaluations_ahead())

    def _publish_checkpoints(self, step: int, slots: Collection[int]) -> None:
        self._save_logs()
        for folder in self._folders(slots).values():
            publish_checkpoint(folder, step)
        if self.options.callbacks:
            self._call_back("checkpoint", slots)
            self._save_logs()

    def _abandon_backlog(self) -> None:
        self.backlog.abandon()
        for logger in self.loggers.values():
            discard_staged(logger.run.path)

    def _finish(self, step: int, slots: Collection[int]) -> None:
        for slot, logger in self._among(slots).items():
            self._save_policy(logger.run.path / POLICY, slot)
            logger.record.stopped_early = step < self.experiment.total_steps
            logger.save("done")
            keep_checkpoints(logger.run.path, step, 1)
            best_policy.remove_candidates(logger.run.path)

    def _call_back(self, kind: Kind, slots: Collection[int]) -> None:
        for slot, logger in self._among(slots).items():
            try:
                self.callbacks[slot](Event(kind, logger, self.learner.policy, slot))
            except TrainingError as error:
                logger.fail(str(error))

    def _has_finite_weights(self) -> list[bool]:
        weights, slots = self.learner.agent.parameters(), len(self.trials)
        return torch.stack([each.isfinite().reshape(slots, -1).all(1) for each in weights]).all(0).tolist()

    def _with_finite_weights(
        self, step: int, slots: Collection[int], finite: Sequence[bool]
    ) -> dict[int, RunLogger]:
        """The others fail."""
        for slot, logger in self._among(slots).items():
            if not finite[slot]:
                logger.fail(f"Its weights were not finite at step {step:,}. Lower the learning rates.")
        return self._among(slots)

    def _save_policy(self, path: Path, slot: int) -> None:
        save_policy(path, self.experiment.agent, self.learner.policy, slot)

    def _save_logs(self) -> None:
        for logger in self.live.values():
            logger.record.peak_memory_mb = max(
                logger.record.peak_memory_mb or 0, peak_memory_mb(self.engine.device)
            )
            logger.note_engine(self.engine.describe())
            logger.save()

    def _among(self, slots: Collection[int]) -> dict[int, RunLogger]:
        """Those of them that are still running."""
        return {slot: logger for slot, logger in self.live.items() if slot in slots}

    def _folders(self, slots: Collection[int]) -> dict[int, Path]:
        return {slot: logger.run.path for slot, logger in self._among(slots).items()}
