"""From the policies and folders that a user gives to candidates that act on many rows at once."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from offbench.agents.registry import REGISTRY, AgentLike
from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.files import as_path
from offbench.nets.tensor_files import read_note
from offbench.policies.files import PolicyNote
from offbench.policies.loading import PolicyLike, find_policy, runner_for
from offbench.policies.onnx.format import is_onnx
from offbench.policies.runner import FunctionRunner, ModuleRunner, Runner, actions_along, call_on_arrays
from offbench.policies.teachers import check_order
from offbench.replay.scaling import action_scaling
from offbench.runs.folder import POLICY, Run, find_run_folders, open_run, policy_files
from offbench.tasks.task import Task

log = logging.getLogger(__name__)

PROBED_ROWS = 3


@dataclass(frozen=True)
class Candidate:
    name: str
    runner: Runner
    file: Path | None

    @property
    def has_memory(self) -> bool:
        return isinstance(self.runner, ModuleRunner) and self.runner.module.signature.has_memory

    def action_error(self, episodes: Dataset) -> float:
        """The mean squared difference from the logged actions, on the ±1 scale, or the share that differ."""
        if isinstance(self.runner, ModuleRunner) and self.has_memory:
            actions = actions_along(self.runner.module, episodes)
        else:
            self.runner.reset("estimation")
            actions = self.runner(torch.tensor(episodes.observations)[None])
        if not actions.isfinite().all():
            raise InputError(f"{self.name} gives actions that are not finite. Leave it out.")
        scaling = action_scaling(0, episodes.action_bounds, episodes.discrete)
        return float(scaling.action_error(actions[0], torch.tensor(episodes.actions)))


def find_candidates(
    policies: Iterable[PolicyLike | Run], dataset: Dataset, agent: AgentLike | None, network: Any
) -> list[Candidate]:
    """In the order given. A folder stands for all that it holds, less what does not fit the data."""
    bounds = dataset.action_bounds if dataset.discrete else None
    task = dataset.task or Task(
        dataset.origin.name, dataset.observation_dim, dataset.action_dim, dataset.discrete, bounds
    )

    def candidate(name: str, policy: PolicyLike) -> Candidate:
        found = find_policy(policy)
        parts = _own_parts(found, agent, network)
        runner = found if isinstance(found, Runner) else runner_for(found, task, *parts)
        if runner.takes_goal:
            raise InputError(f"{name} needs a goal, and an estimate sets none. Use `evaluate`.")
        if isinstance(runner, ModuleRunner):
            check_order(runner.module, dataset, f"The policy {name}")
        elif isinstance(runner, FunctionRunner):
            runner = _ManyRows(name, runner)
        return Candidate(name, runner, found if isinstance(found, Path) else None)

    candidates = []
    for label, given in _labelled([each.path if isinstance(each, Run) else each for each in policies]):
        named = [(label, given)] if label else list(_expanded(given, dataset.task))
        for name, policy in named:
            try:
                candidates.append(candidate(name, policy))
            except InputError as error:
                if len(named) == 1:
                    raise
                log.warning("%s is left out. %s", name, error)
    if not candidates:
        raise InputError("There is no policy to estimate. Give runs' folders, or policies' files.")
    return candidates


def _own_parts(found: Any, agent: AgentLike | None, network: Any) -> tuple[AgentLike | None, Any]:
    """Those of the user's classes that this policy was trained with. Its rivals may be shipped agents."""
    note = read_note(found, PolicyNote) if isinstance(found, Path) and not is_onnx(found) else None
    if note is None:
        return agent, network
    has_own_network = "@" in str(note.config.get("network"))
    return (None if note.agent in REGISTRY.names() else agent), (network if has_own_network else None)


def _labelled(policies: list[PolicyLike]) -> Iterator[tuple[str | None, PolicyLike]]:
    """A function goes by its name, or else by its place. A path has no label."""
    names = [getattr(each, "__name__", "<") for each in policies]
    counts = Counter(names)
    for number, (name, given) in enumerate(zip(names, policies, strict=True), 1):
        if isinstance(given, str) or hasattr(given, "__fspath__"):
            yield None, given
        else:
            yield (f"policy {number}" if "<" in name or counts[name] > 1 else name), given


def _expanded(given: Any, task: Task | None) -> Iterator[tuple[str, PolicyLike]]:
    if not (folder := as_path(given)).is_dir():
        yield str(given), given
    elif runs := find_run_folders(folder):
        for run in map(open_run, runs):
            # Two tasks may have the same widths, as walker2d and halfcheetah do.
            if len(runs) > 1 and task and (own := run.record.experiment.task) and own.env_id != task.env_id:
                log.warning(
                    "%s is left out. It is for %s. Give it by itself to estimate it.", run.path, own.env_id
                )
                continue
            files = [each for each in policy_files(run).values() if each.name != POLICY]
            yield from ((str(each), each) for each in files)
            yield str(given if run.path == folder else run.path), run.path
    else:
        files = sorted(each for each in folder.iterdir() if each.suffix in (".safetensors", ".onnx"))
        yield from ((str(each), each) for each in files or [folder])


class _ManyRows(Runner):
    """A user's function gets all rows at once, if that gives what it gives for one at a time."""

    def __init__(self, name: str, single: FunctionRunner) -> None:
        if hasattr(single.function, "reset"):
            raise InputError(
                f"{name} has a reset, so it may keep state, and an estimate plays many episodes at once. "
                "Give a plain function of the observation."
            )
        self.single = single
        self.act: Callable[[Tensor], Tensor] = self._probe

    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        return self.act(obs)

    def _probe(self, obs: Tensor) -> Tensor:
        first = self._one_by_one(obs[:, :PROBED_ROWS])
        self.act = self._one_by_one
        with suppress(Exception):
            if torch.allclose(self._at_once(obs)[:, :PROBED_ROWS], first, rtol=1e-4, atol=1e-6):
                self.act = self._at_once
        return self.act(obs)

    def _at_once(self, obs: Tensor) -> Tensor:
        actions = call_on_arrays(self.single.function, obs[0].numpy())
        return torch.from_numpy(np.reshape(actions, (1, obs.shape[1], self.single.action_dim)))

    def _one_by_one(self, obs: Tensor) -> Tensor:
        return torch.cat([self.single(row) for row in obs.split(1, 1)], 1)
