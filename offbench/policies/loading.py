"""From whatever a user gives as a policy to something that acts."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from offbench.agents.registry import AgentLike, find_agent, find_stored_agent
from offbench.errors import InputError
from offbench.files import PathLike, as_path
from offbench.nets.tensor_files import load_tensors
from offbench.plugins import Registry
from offbench.policies.files import PolicyNote, build_policy
from offbench.policies.module import Acting, PolicyModule
from offbench.policies.onnx.format import is_onnx
from offbench.policies.onnx.module import OnnxModule
from offbench.policies.policy import Policy
from offbench.policies.runner import BoundedRunner, FunctionRunner, ModuleRunner, Runner
from offbench.policies.signature import describe_spaces
from offbench.runs.folder import POLICY, RECORD, Run, open_run, open_single_run
from offbench.settings import restored
from offbench.tasks.task import Task

log = logging.getLogger(__name__)

PolicyLike = PathLike | Callable[..., Any]
"""A run's folder, a policy's file, a checkpoint, an ONNX file, a callable, or its "package.module:name"."""
FUNCTIONS = Registry("policy", (), "package.module:function")


def find_policy(given: PolicyLike) -> Path | Callable[..., Any]:
    """Its file, or the callable."""
    if callable(given):
        return given
    if not isinstance(given, str | Path) and not hasattr(given, "__fspath__"):
        raise InputError(f"{given!r} is no policy. Give a run's folder, such as run.path, or a function.")
    path = as_path(given)
    if isinstance(given, str) and ":" in given and "/" not in given and not path.exists():
        return find_policy(FUNCTIONS.load(given)[1])
    if path.is_file():
        return path
    if is_onnx(path) and not path.exists():
        raise InputError(f"{path} does not exist. Check the name, or write it with `offbench export`.")
    run = open_single_run(path)
    if run.status != "done":
        raise InputError(f"{run.path} has no final policy: it is {run.status}. Run its train command again.")
    if not (run.path / POLICY).exists():
        raise InputError(
            f"{run.path / POLICY} is gone. Run its train command again, which rebuilds the policy from the "
            "last checkpoint."
        )
    return run.path / POLICY


def run_of(file: Path) -> Run | None:
    """The run whose folder a policy's file is in."""
    with suppress(InputError):
        return open_run(file.parent) if (file.parent / RECORD).exists() else None
    return None


def open_policy(file: Path, agent: AgentLike | None = None, network: Any = None) -> Acting:
    """Any file that can be played. An ONNX file is whole, and needs no class of the user's."""
    return OnnxModule(file.read_bytes(), str(file)) if is_onnx(file) else read_policy(file, agent, network)


def read_policy(
    file: Path, agent: AgentLike | None = None, network: Any = None, whole: bool = False
) -> PolicyModule:
    """A file cannot name code to run, so `agent` and `network` give those of the user's own."""
    if is_onnx(file):
        raise InputError(
            f"{file} is an ONNX file, which can only be played. Give a run's folder, or one of its "
            ".safetensors files."
        )
    tensors, note = load_tensors(file, PolicyNote)
    agent_class = find_stored_agent(note.agent, agent).for_actions(note.discrete)
    if run := run_of(file):
        _compare_code(run, agent or note.agent)
    values = note.config
    acts_by_actor = agent_class.acting_networks == ("actor",) and not agent_class.traits().takes_chunks
    if values.get("network_for") == "critics" and network is None and acts_by_actor and not whole:
        values = values | {"network": None, "network_for": "all"}
    config = restored(agent_class.defaults, values, {"network": network})
    try:
        return build_policy(agent_class, config, tensors, note, whole)
    except InputError as error:
        raise InputError(f"Cannot load {file}. {error}") from None


def runner_for(
    policy: Path | Callable[..., Any], task: Task, agent: AgentLike | None, network: Any
) -> Runner:
    if not isinstance(policy, Path | Policy):
        return FunctionRunner(policy, task.action_dim)
    module = policy.module if isinstance(policy, Policy) else open_policy(policy, agent, network)
    if not (own := module.signature).fits(task):
        where = f" in {policy}" if isinstance(policy, Path) else ""
        choices = task.action_bounds.choices if task.discrete and task.action_bounds else None
        raise InputError(
            f"The policy{where} does not fit {task.env_id}. It has "
            f"{describe_spaces(own.obs_dim, own.action_dim, own.discrete, own.choices)}, where "
            f"{describe_spaces(task.observation_dim, task.action_dim, task.discrete, choices)} are needed. "
            "Name the environment of its data."
        )
    if isinstance(module, OnnxModule) and module.note is None and task.action_bounds:
        return BoundedRunner(module, task, module.name)
    return ModuleRunner(module)


def _compare_code(run: Run, agent: AgentLike) -> None:
    trained, given = run.record.experiment, find_agent(agent)
    if given.code and trained.agent_code and len(given.code) != len(trained.agent_code):
        log.warning(
            "An earlier release trained %s, so its code cannot be compared with %s.", run.path, given.name
        )
    elif given.code != trained.agent_code or (not given.code and given.name != trained.agent):
        log.warning(
            "The code of %s differs from the code that trained %s, so this policy may act differently.",
            given.name,
            run.path,
        )
