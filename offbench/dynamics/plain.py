"""A dynamics model in ordinary single-seed PyTorch, and the adapter that makes stacked ensembles of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import mse_loss

from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import DynamicsConfig
from offbench.nets.axes import MEMBER
from offbench.nets.mistakes import UserPart
from offbench.nets.noise import Noise, Stream, seeded_torch
from offbench.plugins import Plugin

PROTOCOL = (
    "Write an nn.Module class with __init__(self, obs_dim, action_dim) and forward(self, obs, action), which "
    "returns the mean of the change of state and the reward, float32 [row, obs + 1], or (mean, std). An "
    "optional loss(self, obs, action, target) returns a tensor."
)


def model_part(plugin: Plugin) -> UserPart:
    return UserPart("dynamics model", plugin.name, plugin.target, PROTOCOL)


class PlainDynamics(BaseDynamics):
    """Holds the members' tensors stacked, and lends one member's at a time to a single module."""

    def __init__(self, config: DynamicsConfig, obs_dim: int, action_dim: int, seeds: Sequence[int]) -> None:
        super().__init__(config, obs_dim, action_dim, seeds)
        assert isinstance(config.model, Plugin)
        build = partial(_Member, model_part(config.model), obs_dim, action_dim)
        member = build(seed=0, index=0)
        self.count, self.call = config.members, partial(functional_call, member)
        self.is_raw = getattr(member.model, "raw_inputs", False)
        self.members = nn.Module()
        for name, tensor in member.tensors().items():
            stacked = torch.empty(len(seeds), self.count, *tensor.shape, dtype=tensor.dtype)
            if tensor.requires_grad:
                self.members.register_parameter(_flat(name), nn.Parameter(stacked))
            else:
                self.members.register_buffer(_flat(name), stacked)
        self.stacked_names = {name: _flat(name) for name in member.tensors()}
        for slot, seed in enumerate(() if self.elites.is_meta else seeds):
            for index in range(self.count):
                for name, tensor in build(seed, index).tensors().items():
                    getattr(self.members, _flat(name)).data[slot, index] = tensor.detach()

    def forward(self, inputs: Tensor, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        shared = inputs.unsqueeze(MEMBER).expand(len(self.elites), self.count, -1, -1)
        mean, std = self._each_member([shared], noise).unbind(2)
        return mean, std

    def loss(self, inputs: Tensor, target: Tensor, noise: Noise | None = None) -> Tensor:
        return self._each_member([inputs, target], noise, training=True).sum(MEMBER, keepdim=True)

    def member_state(self) -> list[Tensor]:
        return list(self.members.state_dict().values())

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss.sum(), self.weights(), materialize_grads=True)

    def _each_member(self, arguments: list[Tensor], noise: Noise | None, training: bool = False) -> Tensor:
        """From `[seed, member, ...]` to the same. With no noise, a model that draws repeats its draws."""
        stack = len(self.elites)
        keys = noise.integers(2**31, 2) if noise else self.elites.new_zeros(stack, 2)
        stacked = {name: getattr(self.members, flat) for name, flat in self.stacked_names.items()}
        results = []
        for slot in range(stack):
            unbound = {name: tensor[slot].unbind() for name, tensor in stacked.items()}
            with seeded_torch(Noise(keys[slot, None])):
                for index in range(self.count):
                    own = {name: tensors[index] for name, tensors in unbound.items()}
                    rows = tuple(each[slot, index] for each in arguments)
                    results.append(_lend(own, partial(self.call, args=(training, *rows)), training))
        return torch.stack(results).unflatten(0, (stack, self.count))


def _lend(own: dict[str, Tensor], call: Callable[[dict[str, Tensor]], Tensor], training: bool) -> Tensor:
    """A training step gets copies of the buffers, which it may change or replace, as batch norm does."""
    buffers = {name: tensor for name, tensor in own.items() if training and not tensor.requires_grad}
    lent = own | {name: tensor.clone() for name, tensor in buffers.items()}
    result = call(lent)
    for name, buffer in buffers.items():
        buffer.data.copy_(lent[name].detach())
    return result


def _flat(name: str) -> str:
    """A module's own tensors can have no dots in their names."""
    return name.removeprefix("model.").replace(".", "/")


def _hidden_layers(model: nn.Module) -> str | None:
    """The name of a plain list or dict that holds some which torch does not know of."""
    known = {*model.modules(), *model.parameters()}
    for name, value in (item for module in model.modules() for item in vars(module).items()):
        held = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        if any(isinstance(each, nn.Module | nn.Parameter) and each not in known for each in held):
            return name
    return None


class _Member(nn.Module):
    def __init__(self, part: UserPart, obs_dim: int, action_dim: int, seed: int, index: int) -> None:
        super().__init__()
        self.part, self.dims = part, [obs_dim, action_dim]
        if isinstance(part.code, nn.Module):
            raise part.mistake("is an instance", "Give its class, since each member is built anew.")
        with torch.device("cpu"), seeded_torch(Stream([seed], "dynamics initialization").at(index)):
            self.model: Any = part(obs_dim, action_dim)
        if not isinstance(self.model, nn.Module):
            raise part.mistake(f"made a {type(self.model).__name__}")
        if name := _hidden_layers(self.model):
            raise part.mistake(
                f"keeps layers or parameters in `{name}`, where they would not be fitted",
                "Use nn.ModuleList, nn.ModuleDict or nn.ParameterList.",
            )
        if not any(weight.requires_grad for weight in self.parameters()):
            raise part.mistake("has no parameter to fit")

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.named_parameters()) | dict(self.named_buffers())

    def forward(self, training: bool, inputs: Tensor, target: Tensor | None = None) -> Tensor:
        """The loss if there is a target, and else the mean and the deviation, stacked."""
        if training != self.training:
            self.train(training)
        obs, action = (each.clone() for each in inputs.split(self.dims, -1))
        if target is None:
            mean, std = self._predict(obs, action)
            return torch.stack([mean, torch.zeros_like(mean) if std is None else std])
        if callable(getattr(self.model, "loss", None)):
            with self.part.blamed():
                return self.part.checked(self.model.loss(obs, action, target), "loss").mean()
        mean, std = self._predict(obs, action)
        if std is None:
            return mse_loss(mean, target)
        return (((mean - target) / std).square() + 2 * std.log()).mean()

    def _predict(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor | None]:
        with self.part.blamed():
            result = self.model(obs, action)
        is_gaussian = isinstance(result, tuple | list) and len(result) == 2
        shape = (len(obs), obs.shape[1] + 1)
        mean = self.part.checked(result[0] if is_gaussian else result, "mean", shape)
        std = self.part.checked(result[1], "std", shape) if is_gaussian else None
        if std is not None and (std < 0).any():
            raise self.part.mistake(
                "returned a negative std", "From a log variance, return (log_variance / 2).exp()."
            )
        return mean, std
