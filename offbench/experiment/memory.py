"""How much memory a seed needs, and so how many fit in one stack."""

from itertools import pairwise

import torch
from torch import nn

from offbench.dynamics.ensemble import build_dynamics
from offbench.engine.devices import total_memory
from offbench.errors import InputError
from offbench.experiment.config import RunConfig, Trial, build_agent
from offbench.nets.layers import Linear
from offbench.replay.rows import packed_width

MAX_STACK = 16
FLOAT_BYTES = 4
USUAL_FLOATS = 2_000_000
"""About what one seed with two layers of 256 and batches of 256 trains with."""


def default_stack_size(config: RunConfig, device: torch.device, budget: int, own_rows: bool = False) -> int:
    """Refuses a run of which not even one seed fits. With `own_rows`, each seed has its own subset.

    The `budget` of bytes must not follow what is free, or the same command would stack differently.
    """
    needed, total = bytes_per_seed(config, own_rows), total_memory(device)
    if needed > total:
        raise InputError(
            f"One seed with these settings needs about {needed / 1e9:,.0f} GB, and {total / 1e9:,.0f} are "
            "there. Lower the widths, batch_size, n_step, context or rollouts."
        )
    return stack_size_within(config, budget, needed)


def stack_size_within(config: RunConfig, budget: int, needed: int) -> int:
    """`needed` is the bytes for each trial."""
    return max(1, min(MAX_STACK, budget // needed)) if config.settings.agent_class.stacks else 1


def stack_width(config: RunConfig, seeds: int) -> float:
    """In seeds of the usual size. Narrow ones add little to a replayed step, so compiling saves less."""
    if not config.is_shipped:
        return seeds
    with torch.device("meta"):
        return max(1, seeds * min(1, _agent_floats(config) / USUAL_FLOATS))


def bytes_per_seed(config: RunConfig, own_rows: bool = False) -> int:
    settings, data = config.settings, config.observed
    size, rollouts = settings.agent.batch_size, settings.rollouts
    rows = len(data) * own_rows + 3 * size * (settings.td.n_step - 1)
    if settings.online:
        rows += min(settings.online.capacity, config.experiment.online_rows)
    with torch.device("meta"):
        floats = _agent_floats(config) + len(data) * ("return_to_go" in settings.agent_class.needs)
        if rollouts:
            model = build_dynamics(rollouts.dynamics, data.observation_dim, data.action_dim, [0])
            # Its Adam has two moments for each weight.
            floats += _training_floats(model, rollouts.dynamics.batch_size, copies=6)
            rows += 2 * rollouts.capacity
    return FLOAT_BYTES * (floats + rows * packed_width(data.observation_dim, data.action_dim))


def _agent_floats(config: RunConfig) -> int:
    size, hidden = config.settings.agent.batch_size, config.settings.agent.hidden
    if not config.settings.agent_class.stacks:  # Its own code may not run on the meta device.
        return 4 * sum(first * second for first, second in pairwise(hidden)) + size * sum(hidden)
    agent = build_agent([Trial(config, 0)])
    return _training_floats(agent, size * agent.inputs_per_row) + 3 * size * agent.attention_per_row


def _training_floats(module: nn.Module, batch_size: int, copies: int = 2) -> int:
    """Gradients and temporaries about double the state, and an activation is held with its gradient."""
    units = sum(layer.bias.numel() for layer in module.modules() if isinstance(layer, Linear))
    return copies * sum(tensor.numel() for tensor in module.state_dict().values()) + 3 * units * batch_size
