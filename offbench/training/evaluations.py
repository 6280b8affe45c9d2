"""The evaluations of a stack in training. Each begins at its step, and is logged once it is back."""

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import torch

from offbench.evaluation.evaluator import Evaluator
from offbench.evaluation.workers import Parts
from offbench.executors.cores import usable_cores
from offbench.experiment.config import Trial
from offbench.grouping import grouped
from offbench.policies.files import save_policy
from offbench.policies.runner import ModuleRunner, actions_along
from offbench.policies.snapshot import on_cpu
from offbench.runs.folder import snapshot_path
from offbench.training import best_policy
from offbench.training.backlog import Backlog
from offbench.training.learner import Learner
from offbench.training.run_logger import RunLogger
from offbench.training.stack_runs import StackRuns

log = logging.getLogger(__name__)


class Evaluations:
    """With no environment or no episodes, an evaluation still saves policies and measures held-out rows."""

    def __init__(self, trials: Sequence[Trial], learner: Learner, runs: StackRuns, backlog: Backlog) -> None:
        self.trials, self.learner, self.runs, self.backlog = trials, learner, runs, backlog
        self.experiment, self.options = trials[0].config.experiment, trials[0].config.options
        self.latest_return = ""
        """For the progress bar."""
        self.evaluator: Evaluator | None = None
        task, episodes = self.experiment.task, self.experiment.eval_episodes
        if episodes and task and runs.live:
            seeds = [trial.seed for trial in trials]
            count = max(1, self.experiment.total_steps // self.experiment.eval_every)
            takes_goal = learner.policy.signature.takes_goal
            self.evaluator = Evaluator(task, seeds, episodes, None, count, takes_goal)

    def close(self) -> None:
        if self.evaluator:
            self.evaluator.close()

    def most_under_way(self) -> int:
        """While training goes on. Its threads are slow on cores that they share."""
        if not self.evaluator:
            return 0
        engine = self.runs.engine
        has_spare_cores = engine.device.type != "cpu" or usable_cores() > engine.threads
        return self.evaluator.at_once - (not has_spare_cores)

    def begin(self, step: int, slots: Collection[int], is_awaited: bool = True) -> None:
        """The backlog writes it down, at once if it `is_awaited`."""
        loggers, finite = self.runs.among(slots), self.learner.has_finite_weights()
        is_awaited = is_awaited or not all(finite[slot] for slot in loggers)
        agent, policy = self.experiment.agent, self.learner.policy
        for slot, logger in loggers.items():
            if self.experiment.holdout:
                logger.log_metrics(step, {"holdout_action_error": self._holdout_error(slot)})
            if self.options.save_policies and finite[slot]:
                save_policy(snapshot_path(logger.run.path, step), agent, policy, slot)
            if self.options.keep_best and finite[slot]:
                save_policy(best_policy.candidate_path(logger.run.path, step), agent, policy, slot)
        loggers, parts = self.runs.among(loggers), []
        if self.evaluator:
            parts = self.evaluator.begin(ModuleRunner(on_cpu(policy)), list(loggers), is_awaited)
        metrics = {slot: dict(logger.record.last_metrics) for slot, logger in loggers.items()}
        self.backlog.add(step, parts, partial(self._log, step, parts, metrics, finite))
        self.backlog.catch_up(0 if is_awaited else self.most_under_way())

    def _log(
        self, step: int, parts: Parts, metrics: Mapping[int, Mapping[str, float]], finite: Sequence[bool]
    ) -> None:
        """`metrics` has those of each evaluated slot, as they were at that step."""
        runs = self.runs
        if self.evaluator:
            played = self.evaluator.result(parts, list(metrics))
            for slot, logger in runs.among(metrics).items():
                if slot in played:
                    logger.log_evaluation(step, played[slot])
                else:
                    logger.fail(f"The evaluation at step {step:,} stopped. {self.evaluator.failures[slot]}")
        runs.call_back("evaluation", metrics, self.learner.policy)
        for logger in runs.with_finite_weights(step, metrics, finite).values():
            if self.options.keep_best:
                best_policy.judge(logger.run.path, step, logger.best_step())
        runs.save_logs()
        for slots in grouped(runs.among(metrics), lambda slot: runs.loggers[slot].setting).values():
            self._announce(step, [runs.loggers[slot] for slot in slots], [metrics[slot] for slot in slots])

    def _announce(
        self, step: int, loggers: Sequence[RunLogger], metrics: Sequence[Mapping[str, float]]
    ) -> None:
        """One line for the seeds of one setting."""
        returns = [logger.mean_returns()[step] for logger in loggers] if self.evaluator else []
        facts = [f"return {', '.join(f'{each:.1f}' for each in returns)}"] if returns else []
        self.latest_return = f", return {np.mean(returns):.1f}" if returns else ""
        for name in ("rollout_length", "rollouts_off_data", "holdout_action_error"):
            if values := [each[name] for each in metrics if name in each]:
                facts.append(f"{name.replace('_', ' ')} {', '.join(f'{value:.3g}' for value in values)}")
        log.info("; ".join([f"Step {step:,} of {self.experiment.total_steps:,}{loggers[0].setting}", *facts]))

    def _holdout_error(self, slot: int) -> float:
        trial, policy = self.trials[slot], self.learner.policy
        held = trial.config.observed.select(np.flatnonzero(trial.held_out()))
        scaling = policy.scaling.slot(slot).to(torch.device("cpu"))
        return float(scaling.action_error(actions_along(policy, held)[slot], torch.tensor(held.actions)))
