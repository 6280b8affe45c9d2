"""How many seeds fit in one stack."""

import torch

from offbench.engine.devices import total_memory
from offbench.errors import InputError
from offbench.nets.layers import Linear
from offbench.replay.rows import packed_width
from offbench.training.job import Job

MAX_STACK = 16
FLOAT_BYTES = 4


def bytes_per_seed(job: Job) -> int:
    with torch.device("meta"):
        agent = job.build_agent((0,))
    state = sum(tensor.numel() for tensor in agent.state_dict().values())
    units = sum(module.bias.numel() for module in agent.modules() if isinstance(module, Linear))
    imagined = job.imagination.capacity if job.imagination else 0
    # Gradients and temporaries about double the state; an activation is held with its gradient.
    floats = 2 * state + 3 * units * job.config.batch_size
    return FLOAT_BYTES * (floats + 2 * imagined * packed_width(*agent.setup.dims))


def default_stack_size(job: Job, device: torch.device, jobs: int) -> int:
    """Sized by the device's whole memory: by what is free, the same command would stack differently."""
    needed, total = bytes_per_seed(job), total_memory(device)
    if needed > total:
        raise InputError(
            f"One seed with these settings needs about {needed / 1e9:,.0f} GB, and the device has "
            f"{total / 1e9:,.0f}. Lower hidden, batch_size or rollouts."
        )
    return max(1, min(MAX_STACK, total // (2 * jobs * needed)))
