"""New datasets: a policy's episodes, or the rows that an online run gathered."""

import logging
from pathlib import Path
from typing import Any

import torch

from offbench.agents.registry import AgentLike
from offbench.catalog.lookup import find_task
from offbench.data.dataset import Dataset
from offbench.engine.conditions import torch_defaults
from offbench.engine.devices import total_memory
from offbench.errors import InputError
from offbench.evaluation.recording import record
from offbench.experiment.history import history_of
from offbench.files import PathLike, as_path, file_sha256
from offbench.nets.tensor_files import load_tensors
from offbench.plugins import code_hash
from offbench.policies.loading import PolicyLike, find_policy, runner_for
from offbench.replay.export import as_dataset
from offbench.replay.rows import packed_width, unpack
from offbench.runs.folder import checkpoint_path, checkpoint_steps, open_single_run
from offbench.seeding import check_seed
from offbench.settings import Count, NonNegative, checked
from offbench.tasks.environments import check_playable
from offbench.training.phases.online import COLLECTOR

log = logging.getLogger(__name__)


@torch_defaults()
def collect(
    env: str,
    policy: PolicyLike,
    size: int,
    *,
    noise: float = 0.0,
    seed: int = 0,
    agent: AgentLike | None = None,
    network: Any = None,
    progress: bool = True,
) -> Dataset:
    """Record exactly `size` rows. The last episode is cut to fit, and marked truncated.

    `policy` is a run, a policy's file, a checkpoint, an ONNX file, a function of raw observations, or
    "random". `noise` is the deviation of what is added to each action on the ±1 scale, or for discrete
    actions the share of random ones.
    """
    size, noise, seed = checked("size", size, Count), checked("noise", noise, NonNegative), check_seed(seed)
    task = find_task(env)
    check_playable(task)
    if task.action_bounds is None:
        raise InputError(f"The actions of {task.env_id} are unbounded. Register it with bounds.")
    needed = 8 * size * packed_width(task.observation_dim, task.action_dim)
    if needed > total_memory(torch.device("cpu")):
        raise InputError(f"{size:,} rows need about {needed / 1e9:,.0f} GB of memory. Ask for fewer.")
    actor, label = None, "random"
    if not (isinstance(policy, str) and policy == "random"):
        found = find_policy(policy)
        actor = runner_for(found, task, agent, network)
        label = f"policy {(file_sha256(found) if isinstance(found, Path) else code_hash(found))[:10]}"
    name = f"{env} ({label}{f', noise {noise:g}' * bool(noise)})"
    return as_dataset(*record(task, actor, size, noise, seed, progress), task, name)


def load_replay(run: PathLike, size: int | None = None) -> Dataset:
    """The online rows in a run's last checkpoint, or the earliest `size` of them."""
    found, size = open_single_run(as_path(run)), checked("size", size, Count | None)
    task, steps = found.record.experiment.task, checkpoint_steps(found.path)
    state = load_tensors(checkpoint_path(found.path, max(steps)), dict)[0] if steps else {}
    prefix = f"rows.{COLLECTOR}.ring."
    ring = {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
    if not task or not ring or not (written := int(ring["written"])):
        raise InputError(f"{found.path} has no checkpoint with online rows. Give a run with --online-steps.")
    if "true_obs" in ring:
        raise InputError(f"{found.path} stored its rows with the delay undone. Record its policy instead.")
    held = min(written, len(ring["table"]))
    if held < written:
        log.warning("The run's capacity held only its last %s of %s rows.", f"{held:,}", f"{written:,}")
    if size and size > held:
        raise InputError(f"The size {size:,} is more than the run's {held:,} rows. Ask for fewer.")
    rows = torch.arange(written - held, written)[:size] % held
    name = f"{task.env_id} (replay of {found.record.experiment.agent})"
    width = task.observation_dim
    stored = unpack(ring["table"][rows], history_of(found.record.experiment) * width)
    newest = stored._replace(obs=stored.obs[:, :width], next_obs=stored.next_obs[:, :width])
    return as_dataset(newest.pack(), ring["place"][rows], task, name)
