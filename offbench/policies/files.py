"""A policy's file: the weights that acting needs, the scaling, and a note. A checkpoint has these too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from offbench.agents.base import Agent, AgentConfig, Setup
from offbench.errors import InputError
from offbench.nets.tensor_files import save_tensors
from offbench.policies.module import PolicyModule
from offbench.replay.scaling import ChoiceScaling, Scaling, stack_scalings
from offbench.settings import earlier_values, stored
from offbench.tasks.layout import Layout


@dataclass(frozen=True)
class PolicyNote:
    agent: str
    config: dict[str, Any]
    """A setting that has the value of the first release's runs is left out."""
    seed: int
    steps: int
    discrete: bool
    observation_layout: Layout | None
    column_names: dict[str, tuple[str, ...]]
    history: int = field(default=1, kw_only=True)


@dataclass(frozen=True)
class CheckpointNote(PolicyNote):
    run: str | None = None
    """The key of its experiment. The first release recorded none of these."""
    step: int | None = None
    updates: int | None = None
    """With those of any run that it started from."""


def policy_note(name: str, policy: PolicyModule, slot: int) -> PolicyNote:
    setup, own = policy.agent.setup, policy.agent.config_of(slot)
    config, earlier = stored(own), earlier_values(own)
    config = {key: value for key, value in config.items() if key not in earlier or value != earlier[key]}
    spaces = setup.discrete, setup.layout, policy.column_names
    return PolicyNote(name, config, setup.seeds[slot], setup.steps, *spaces, history=setup.history)


def policy_tensors(policy: PolicyModule, slot: int) -> dict[str, Tensor]:
    tensors = {f"agent.{key}": weight[slot] for key, weight in policy.agent.acting_weights().items()}
    return tensors | {f"scaling.{key}": tensor for key, tensor in policy.scaling.slot(slot)._asdict().items()}


def save_policy(path: Path, name: str, policy: PolicyModule, slot: int) -> None:
    save_tensors(path, policy_tensors(policy, slot), policy_note(name, policy, slot))


def copy_policy(policy: PolicyModule, slot: int) -> PolicyModule:
    """One seed of a stack as it stands now, on the CPU."""
    tensors = {name: tensor.detach().cpu().clone() for name, tensor in policy_tensors(policy, slot).items()}
    return build_policy(
        type(policy.agent), policy.agent.config_of(slot), tensors, policy_note("", policy, slot)
    )


def build_policy(
    agent_class: type[Agent],
    config: AgentConfig,
    tensors: Mapping[str, Tensor],
    note: PolicyNote,
    whole: bool = False,
) -> PolicyModule:
    """The tensors of a checkpoint can also give the `whole` agent, with its critics."""
    scaling = (ChoiceScaling if note.discrete else Scaling)(
        **{key: tensors[f"scaling.{key}"] for key in Scaling._fields if f"scaling.{key}" in tensors}
    )
    dims = len(scaling.obs_mean), len(scaling.action_low)
    setup = Setup(
        *dims, (note.seed,), note.steps, note.discrete, note.observation_layout, history=note.history
    )
    # On the meta device, critics and optimizers take no memory.
    with torch.device("meta" if agent_class.stacks and not whole else "cpu"):
        agent = agent_class.for_trials([config], setup, torch.device("cpu"))
    wanted = agent.acting_weights()
    saved = {key.removeprefix("agent."): each for key, each in tensors.items() if key.startswith("agent.")}
    if any(key not in saved or saved[key].shape != weight.shape[1:] for key, weight in wanted.items()):
        raise InputError(f"The weights do not fit {agent_class.__name__}. Give the class that made them.")
    agent.load_acting_weights({key: saved[key].unsqueeze(0) for key in wanted})
    if whole:
        if saved.keys() == wanted.keys():
            raise InputError("It holds only a policy. Give its run's folder, or a checkpoint.")
        agent.restore(0, saved)
    # With the seed's axis, as in training, so that it can be saved again.
    return PolicyModule(agent, stack_scalings([scaling]), note.column_names)
