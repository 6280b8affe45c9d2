"""Trains one stack of seeds, and sees to what is due at each pause: logs, evaluations and checkpoints."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from rich.progress import Progress
from torch import nn

from offbench import stopping
from offbench.engine.engine import Engine
from offbench.errors import InputError, NewerFormatError, TrainingError, WriteError
from offbench.runs.folder import POLICY, RECORD, Run
from offbench.training.checkpoints import (
    State,
    checkpoint_steps,
    keep_checkpoints,
    restore_checkpoints,
    save_checkpoints,
)
from offbench.training.evaluation import Evaluator
from offbench.training.job import Job
from offbench.training.journal import Journal
from offbench.training.learner import Learner
from offbench.training.models import stacked_dynamics
from offbench.training.policy import StackPolicy, save_policy
from offbench.training.provenance import peak_memory_mb
from offbench.training.team import Team

log = logging.getLogger(__name__)


class Stack:
    """A seed that fails, or has no run here, keeps its slot and is not heard of: the others' bytes stay."""

    def __init__(
        self, job: Job, seeds: tuple[int, ...], runs: Mapping[int, Run], engine: Engine, team: Team
    ) -> None:
        self.team = team
        self.job, self.experiment, self.seeds, self.engine = job, job.experiment, seeds, engine
        self.resumed = {seed for seed, run in runs.items() if (run.path / RECORD).exists()}
        self.journals = {seeds.index(seed): Journal(run, job.tensorboard) for seed, run in runs.items()}
        self.log_every = min(
            1000, max(1, min(filter(None, (job.experiment.steps, job.experiment.online_steps))) // 10)
        )

    @property
    def live(self) -> dict[int, Journal]:
        return {
            slot: journal for slot, journal in self.journals.items() if journal.record.status == "running"
        }

    def train(self, progress: Progress) -> None:
        """Leave every run done, failed or interrupted."""
        with stopping.deferring():
            try:
                with self.engine.running(), ExitStack() as cleanup:
                    self._train(progress, cleanup)
            except (WriteError, NewerFormatError):
                raise
            except Exception as error:
                expected = isinstance(error, InputError | TrainingError | OSError)
                if not expected:
                    log.exception("Training stopped on an unexpected error.")
                for journal in self.live.values():
                    journal.fail(str(error) if expected else repr(error))
            finally:
                for journal in self.live.values():
                    with suppress(WriteError):  # It would hide the first one.
                        journal.save("interrupted")

    def _train(self, progress: Progress, cleanup: ExitStack) -> None:
        job, experiment, engine, total = self.job, self.experiment, self.engine, self.experiment.total_steps
        for journal in self.live.values():
            if journal.record.seed in self.resumed:  # Noted now, since a dynamics fit may come first.
                journal.record.resumed_from.append(max(checkpoint_steps(journal.run.path), default=0))
        self._save_journals()
        learner = Learner(
            job,
            self.seeds,
            engine,
            lambda config: stacked_dynamics(job, config, self.seeds, self.live, engine, progress),
            self.team,
        )
        cleanup.callback(learner.close)
        if not self.live:
            return
        start = self._resume(learner.state)
        evaluator = None
        if experiment.eval_episodes and experiment.task:
            evaluator = Evaluator(experiment.task, self.seeds, experiment.eval_episodes)
            cleanup.callback(evaluator.close)
        bar = progress.add_task(f"{experiment.agent}, {self._who()}", total=total, completed=start)
        cleanup.callback(progress.remove_task, bar)

        pauses = (self.log_every, experiment.eval_every, job.checkpoint_every)
        for step in learner.run(start, pauses):
            progress.update(bar, completed=step)
            failures, ends_a_phase = learner.failures(), step in (experiment.steps, total)
            for slot, journal in self.live.items():
                journal.record.step = step
                if slot in failures:
                    journal.fail(failures[slot])
            if ends_a_phase or step % self.log_every == 0:
                self._log_metrics(step, learner)
            if evaluates := ends_a_phase or step % experiment.eval_every == 0:
                self._evaluate(step, learner.policy, evaluator)
            stops = step < total and learner.must_stop(step)
            if saves := stops or step == total or step % job.checkpoint_every == 0:
                self._fail_broken_weights(step, learner.agent)
            if evaluates and job.save_policies:
                self._save_policies(learner.policy, f"policy-{step}.safetensors")
            if evaluates or saves:
                self._save_journals()
            if saves:
                save_checkpoints(learner.state, self._folders(), step)
            if stops:
                log.info("Saved step %s.", f"{step:,}")
                raise KeyboardInterrupt
            if not self.live:
                return
        self._save_policies(learner.policy, POLICY)
        for journal in self.live.values():
            journal.save("done")
            keep_checkpoints(journal.run.path, total, 1)

    def _resume(self, state: State) -> int:
        step = restore_checkpoints(state, self._folders(), self.team)
        for journal in self.live.values():
            journal.rewind(step)
            if journal.record.seed in self.resumed:
                journal.record.resumed_from[-1] = step
                log.info("Seed %d resumes from step %s.", journal.record.seed, f"{step:,}")
        self._save_journals()
        return step

    def _log_metrics(self, step: int, learner: Learner) -> None:
        metrics = learner.state.metrics
        by_slot = torch.cat(list(metrics.values()), 1).tolist() if metrics else [[]] * len(self.seeds)
        for slot, journal in self.live.items():
            journal.log_metrics(
                step, learner.source_metrics(slot) | dict(zip(metrics, by_slot[slot], strict=True))
            )

    def _evaluate(self, step: int, policy: StackPolicy, evaluator: Evaluator | None) -> None:
        if self.experiment.holdout:
            for slot, journal in self.live.items():
                journal.log_metrics(step, {"holdout_action_error": self._holdout_error(policy, slot)})
        returns = []
        if evaluator:
            for slot, outcomes in evaluator.play(policy, list(self.live)).items():
                self.journals[slot].log_evaluation(step, outcomes)
                returns.append(f"{fmean(outcome.total_reward for outcome in outcomes):.1f}")
        facts = [f"return {', '.join(returns)}"] if returns else []
        for name in ("rollout_length", "holdout_action_error"):
            values = [
                each.record.last_metrics[name]
                for each in self.live.values()
                if name in each.record.last_metrics
            ]
            if values:
                facts.append(f"{name.replace('_', ' ')} {', '.join(f'{value:.3g}' for value in values)}")
        if self.live:
            log.info("; ".join([f"Step {step:,} of {self.experiment.total_steps:,}", *facts]))

    def _holdout_error(self, policy: StackPolicy, slot: int) -> float:
        seed = self.seeds[slot]
        held = self.job.of(seed).dataset.select(np.flatnonzero(self.job.held_out(seed)))
        scaling = policy.scaling.slot(slot).to(torch.device("cpu"))
        return float(scaling.action_error(policy.along(held)[slot], torch.tensor(held.actions)))

    def _fail_broken_weights(self, step: int, agent: nn.Module) -> None:
        by_weight = [weight.isfinite().reshape(len(self.seeds), -1).all(1) for weight in agent.parameters()]
        finite = torch.stack(by_weight).all(0).tolist()
        for slot, journal in self.live.items():
            if not finite[slot]:
                journal.fail(f"Its weights were not finite at step {step:,}. Lower the learning rates.")

    def _save_policies(self, policy: StackPolicy, name: str) -> None:
        for slot, journal in self.live.items():
            save_policy(journal.run.path / name, self.experiment.agent, policy, slot)

    def _save_journals(self) -> None:
        for journal in self.live.values():
            journal.record.peak_memory_mb = max(
                journal.record.peak_memory_mb or 0, peak_memory_mb(self.engine.device)
            )
            journal.note_engine(self.engine.describe())
            journal.save()

    def _folders(self) -> dict[int, Path]:
        return {slot: journal.run.path for slot, journal in self.live.items()}

    def _who(self) -> str:
        return f"seed{'s' * (len(self.live) > 1)} {','.join(str(self.seeds[slot]) for slot in self.live)}"
