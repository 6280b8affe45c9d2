"""A policy as it stands now, for another process or for the CPU, with only the weights that acting needs."""

import io
from types import NoneType
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import Tensor, nn

from offbench.agents.base import Agent, has_users_code
from offbench.policies.module import PolicyModule


def snapshot(holder: object) -> bytes:
    """Anything that holds a policy, pickled for this command's own use. It is never written to a file."""
    with io.BytesIO() as buffer:
        _Pickler(buffer).dump(holder)
        return buffer.getvalue()


def on_cpu(policy: PolicyModule) -> PolicyModule:
    """Episodes are played on the CPU wherever the policy trains, so that no score depends on a worker."""
    if policy.device.type == "cpu":
        return policy
    try:
        return cloudpickle.loads(snapshot(policy))
    except Exception:  # A user's agent may hold anything. No worker can have it then, either.
        return policy


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._unneeded: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Agent) and not has_users_code(type(value)):  # A user's `act` may read anything.
            state, acting = value.state_dict(keep_vars=True), value.acting_weights()
            self._unneeded |= set(map(id, state.values())) - {id(state[name]) for name in acting}
        if isinstance(value, torch.device):
            return torch.device, ("cpu",)
        if not isinstance(value, Tensor):
            return super().reducer_override(value)
        if id(value) in self._unneeded or value.is_meta:
            return NoneType, ()
        return _as_tensor, (value.detach().cpu().numpy(), isinstance(value, nn.Parameter))


def _as_tensor(values: np.ndarray, is_parameter: bool) -> Tensor:
    tensor = torch.tensor(values)  # A copy in torch's own alignment, on which a product's rounding depends.
    return nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor
