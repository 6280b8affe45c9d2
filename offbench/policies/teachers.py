"""A policy as the teacher that a distillation method consults, and its name in the subset's origin."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from offbench.catalog.d4rl import loading as d4rl
from offbench.data.dataset import Dataset
from offbench.data.formats.behaviour_policy import read_behaviour_policy
from offbench.data.formats.hdf5 import open_hdf5
from offbench.data.reading import blaming
from offbench.distillation.teacher import no_values
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.files import file_sha256
from offbench.nets.values import Critics
from offbench.policies.loading import PolicyLike, find_policy, open_policy, read_policy, run_of
from offbench.policies.module import Acting
from offbench.policies.onnx.format import is_onnx
from offbench.policies.policy import Policy
from offbench.policies.runner import CHUNK_ROWS, actions_along, call_on_arrays
from offbench.runs.folder import POLICY, checkpoint_path

log = logging.getLogger(__name__)


def find_teacher(policy: PolicyLike) -> Path | Callable[..., Any]:
    """A D4RL name stands for its file, which stores the behaviour policy."""
    return d4rl.fetch(policy) if isinstance(policy, str) and policy in d4rl.ENTRIES else find_policy(policy)


@torch_defaults()
def teacher_actions(policy: PolicyLike, dataset: Dataset) -> tuple[np.ndarray, str]:
    """The teacher's action on every row, and its name."""
    teacher = find_teacher(policy)
    if not isinstance(teacher, Path):
        module = teacher.module if isinstance(teacher, Policy) else None
        actions = _of_module(module, dataset) if module else _of_function(teacher, dataset)
        return actions, f"policy {hashlib.sha256(actions.data).hexdigest()[:10]}"
    if h5py.is_hdf5(teacher):
        with blaming(teacher), open_hdf5(teacher) as file:
            actions = _checked(read_behaviour_policy(file)(dataset.observations.copy()), dataset)
        return actions, f"behaviour {file_sha256(teacher)[:10]}"
    return _of_module(open_policy(teacher), dataset), _name(teacher)


@torch_defaults()
@torch.no_grad()
def teacher_values(policy: PolicyLike, dataset: Dataset, actions: np.ndarray) -> tuple[np.ndarray, str]:
    """The teacher's value of an action on every row, and its name."""
    path = find_teacher(policy)
    if not isinstance(path, Path) or h5py.is_hdf5(path) or is_onnx(path):
        raise no_values()
    # These critics take what a row does not show: the true state under a delay, a goal, or a history.
    acting = read_policy(path).agent
    if acting.traits().undoes_delay or acting.traits().takes_goal or acting.setup.history > 1:
        raise no_values()
    whole = read_policy(_checkpoint_of(path), whole=True)
    check_order(whole, dataset)
    agent, scaling = whole.agent, whole.scaling
    if not isinstance(getattr(agent, "critics", None), Critics):
        raise no_values()
    if (agent.setup.obs_dim, whole.signature.action_dim, np.shape(actions)) != (
        dataset.observation_dim,
        dataset.action_dim,
        dataset.actions.shape,
    ):
        raise InputError(
            f"The teacher values actions of width {whole.signature.action_dim}, one for each of the "
            f"{len(dataset):,} observations, which must have width {agent.setup.obs_dim}. Give it those."
        )
    chunks = (
        torch.tensor(each, dtype=torch.float32).split(CHUNK_ROWS) for each in (dataset.observations, actions)
    )
    values = [
        agent.q_value(scaling.observation(obs[None]), scaling.action(action[None]))[0]
        for obs, action in zip(*chunks, strict=True)
    ]
    return (torch.cat(values) * scaling.reward_unit.item()).numpy(), _name(path)


def _name(path: Path) -> str:
    """By its file's hash, which is the same on every machine, as its actions may not be."""
    return f"policy {file_sha256(path)[:10]}"


def _checkpoint_of(path: Path) -> Path:
    """A run's final policy has its critics in the last checkpoint beside it."""
    if path.name != POLICY or not (run := run_of(path)):
        return path
    checkpoint = checkpoint_path(path.parent, run.record.step)
    if not checkpoint.exists():
        raise InputError(f"The teacher's critics were in {checkpoint}, which is gone. Restore it.")
    return checkpoint


def _of_module(module: Acting, dataset: Dataset) -> np.ndarray:
    check_order(module, dataset)
    own = module.signature
    if own.has_memory and not dataset.has_whole_episodes:
        log.warning("The teacher remembers its episode, and these rows have gaps. Distill their parent.")
    if (own.has_memory or own.takes_goal) and own.obs_dim == dataset.observation_dim:
        return _checked(actions_along(module, dataset)[0].numpy(), dataset)
    return _checked(Policy(module)(dataset.observations.copy()), dataset)


def _of_function(function: Callable[..., Any], dataset: Dataset) -> np.ndarray:
    """It is given all rows at once. One that cannot take rows is given one observation at a time."""
    try:
        return _checked(call_on_arrays(function, dataset.observations), dataset)
    except Exception as on_rows:
        try:
            return _checked([call_on_arrays(function, obs) for obs in dataset.observations], dataset)
        except Exception:
            if isinstance(on_rows, InputError):
                raise on_rows from None
            raise InputError(
                f"The policy raised {on_rows!r}. Give a function of raw observations."
            ) from on_rows


def check_order(policy: Acting, dataset: Dataset, name: str = "The teacher") -> None:
    for field, theirs in policy.signature.column_names.items():
        ours = dataset.column_names.get(field, theirs)
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise InputError(
                f"{name} had its {field} in another order. Give --column {field}={','.join(theirs)}."
            )


def _checked(given: Any, dataset: Dataset) -> np.ndarray:
    actions = np.ascontiguousarray(given, np.float32)
    actions = actions[:, None] if actions.ndim == 1 else actions
    if actions.shape != dataset.actions.shape or not np.isfinite(actions).all():
        raise InputError(
            f"The policy must give finite actions of shape {dataset.actions.shape}, and gave shape "
            f"{actions.shape}. Use one that was trained on this task."
        )
    return actions
