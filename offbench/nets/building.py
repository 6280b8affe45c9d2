"""The one place where the network inside an actor or a critic is built: an MLP, or the user's own."""

import copy
import inspect
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from offbench.nets.axes import MEMBER
from offbench.nets.dropout import Dropout, DropoutSource
from offbench.nets.layers import MLP, MLPConfig
from offbench.nets.mistakes import UserPart
from offbench.nets.noise import Noise, Stream, seeded_torch

TRIAL_ROWS = 7


class StackedNetwork(Protocol):
    """A module with its own weights for each seed and each member of an ensemble."""

    members: int

    def __call__(self, x: Tensor, members: int | None = None) -> Tensor:
        """From `[seed, row, in]`, or one input a member, to the first members' `[seed, member, row, out]`."""


def build_network(noise: Noise, widths: Sequence[int], members: int, style: MLPConfig) -> StackedNetwork:
    if style.own is None:
        return MLP(noise, widths, members, style)
    own = UserPart("network", style.own.name, style.own.target, "Give a class derived from torch.nn.Module.")
    with own.blamed("has no signature:"):
        takes_noise = "noise" in list(inspect.signature(own.code).parameters)[:1]
    kind = _MadeOfParts if takes_noise else _Vectorized
    network = kind(own, noise, widths, members, style.dropout_source)
    x = torch.zeros(noise.seeds, TRIAL_ROWS, widths[0], device=noise.keys.device)
    with own.blamed("cannot run for a stack of seeds:", kind.rules):
        _check_shape(own, network(x), (noise.seeds, members, TRIAL_ROWS, widths[-1]))
    return network


class _MadeOfParts(nn.Module):
    """A user's network that is stacked already, as one made of `parts.MLP` is."""

    rules = "Its forward must take [seed, member, row, inputs], and give [seed, member, row, outputs]."

    def __init__(
        self, own: UserPart, noise: Noise, widths: Sequence[int], members: int, source: DropoutSource
    ) -> None:
        super().__init__()
        self.members = members
        with own.blamed("cannot be built:", "With `noise` first, it must take (noise, widths, members)."):
            self.own = own.code(noise, tuple(widths), members)
            _key_dropout(self.own, source)

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        x = x.unsqueeze(MEMBER) if x.ndim == 3 else x
        outputs = self.own(x.expand(-1, self.members, -1, -1))
        return outputs[:, :members] if members else outputs


class _Vectorized(nn.Module):
    """Copies of an ordinary one-seed module, held as one module whose tensors are `[seed, member, ...]`."""

    rules = "Its forward must have no .item(), no branch on a tensor and no boolean index."

    def __init__(
        self, own: UserPart, noise: Noise, widths: Sequence[int], members: int, source: DropoutSource
    ) -> None:
        super().__init__()
        self.members, self.source, self.source_of_copy = members, source, DropoutSource()
        keys = _keys_of_copies(noise, members)
        with torch.device("cpu"):  # Also when only sizes are wanted, since the user's code may read values.
            keys = torch.zeros(keys.shape, dtype=keys.dtype) if keys.is_meta else keys.cpu()
            self.own, *others = (_build_copy(own, widths, Noise(key[None])) for key in keys)
            _check_copy(own, widths)
        for name, tensor in _tensors(self.own).items():
            copies = torch.stack([_tensors(each)[name].detach() for each in (self.own, *others)])
            tensor.data = copies.unflatten(0, (-1, members))
        for part in self.own.modules():
            part._non_persistent_buffers_set.clear()  # They may be random, so a policy's file needs them.
            for name, weight in list(part.named_parameters(recurse=False)):
                if not weight.requires_grad:  # A target network follows every parameter.
                    delattr(part, name)
                    part.register_buffer(name, weight.data)
        self.has_dropout = _key_dropout(self.own, self.source_of_copy)
        self.to(noise.keys.device)

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        members, noise = members or self.members, self.source.current() if self.has_dropout else None
        if x.ndim == 3:
            x = x.unsqueeze(MEMBER).expand(-1, members, -1, -1)
        tensors = {name: each[:, :members].flatten(0, MEMBER) for name, each in _tensors(self.own).items()}
        keys = [_keys_of_copies(noise, members)] if noise else []
        return torch.vmap(self._run_copy)(tensors, x.flatten(0, MEMBER), *keys).unflatten(0, (-1, members))

    def _run_copy(self, tensors: dict[str, Tensor], x: Tensor, key: Tensor | None = None) -> Tensor:
        self.source_of_copy.noise = None if key is None else Noise(key[None])
        outputs = torch.func.functional_call(self.own, tensors, (x,))
        self.source_of_copy.noise = None
        return outputs


class _Copies(nn.Module):
    """A `_Vectorized` network of one seed, as an ordinary module for each member."""

    def __init__(self, stacked: _Vectorized) -> None:
        super().__init__()
        self.members = stacked.members
        self.copies = nn.ModuleList(copy.deepcopy(stacked.own) for _ in range(stacked.members))
        for member, module in enumerate(self.copies):
            for tensor in _tensors(module).values():
                tensor.data = tensor.data[0, member]

    def forward(self, x: Tensor, members: int | None = None) -> Tensor:
        inputs = [x[0] if x.ndim == 3 else x[0, member] for member in range(members or self.members)]
        return torch.stack([module(each) for module, each in zip(self.copies, inputs, strict=False)])[None]


def unstack_own_networks(module: nn.Module) -> None:
    """Make a one-seed module traceable, which `vmap` is not. It can then act, and no longer be trained."""
    for name, part in list(module.named_modules(remove_duplicate=False)):
        if isinstance(part, _Vectorized):
            module.set_submodule(name, _Copies(part))


def _keys_of_copies(noise: Noise, members: int) -> Tensor:
    return noise.integers(2**31, 2 * members).view(-1, 2)


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _key_dropout(module: nn.Module, source: DropoutSource) -> bool:
    """Make each `nn.Dropout` draw from `source`, and say whether there were any."""
    found = [each for each in module.named_modules(remove_duplicate=False) if type(each[1]) is nn.Dropout]
    for name, layer in found:
        module.set_submodule(name, Dropout(layer.p, source))
    return bool(found)


def _build_copy(own: UserPart, widths: Sequence[int], noise: Noise) -> nn.Module:
    remedy = "It must take (inputs, outputs, hidden), which are two widths and a tuple of widths."
    with own.blamed("cannot be built:", remedy), seeded_torch(noise):
        module = own.code(widths[0], widths[-1], tuple(widths[1:-1]))
    if not isinstance(module, nn.Module) or not list(module.parameters()):
        raise own.mistake("has no weights", "Derive it from nn.Module, and keep lists in nn.ModuleList.")
    return module


@torch.enable_grad()
def _check_copy(own: UserPart, widths: Sequence[int]) -> None:
    """Try a spare copy for the mistakes that would train without an error."""
    noise = Stream([0], "trial").at(0)
    module, x = _build_copy(own, widths, noise), noise.normal(TRIAL_ROWS, widths[0])[0]
    _key_dropout(module, DropoutSource())
    for part in module.modules():
        for name, value in vars(part).items():
            held = value if isinstance(value, list | tuple) else [value]
            if any(isinstance(each, Tensor | nn.Module) for each in held):
                raise own.mistake(f"keeps `{name}` out of its state", "Use register_buffer or nn.ModuleList.")
    before = {name: tensor.clone() for name, tensor in _tensors(module).items()}
    remedy = f"Its forward must take one tensor, [row, inputs], which here is {list(x.shape)}."
    with own.blamed("cannot run:", remedy), seeded_torch(noise):
        outputs, again, other = (module(each.clone()) for each in (x, x, torch.cat([x[:-1], 3 * x[-1:]])))
    _check_shape(own, outputs, (TRIAL_ROWS, widths[-1]))
    changes = any(not torch.equal(before[name], tensor) for name, tensor in _tensors(module).items())
    if changes or not torch.allclose(outputs, again, equal_nan=True):
        remedy = "Of the random layers use only nn.Dropout, and in place of a batch norm use nn.LayerNorm."
        raise own.mistake("draws from torch's generator, or changes its own state", remedy)
    if not torch.allclose(outputs[:-1], other[:-1], atol=1e-6, equal_nan=True):
        raise own.mistake("mixes the rows of a batch", "Look for a bare mean(), and reduce over axis -1.")
    weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    gradients = torch.autograd.grad(outputs.sum(), list(weights.values()), allow_unused=True)
    for name, gradient in zip(weights, gradients, strict=True):
        if gradient is None:
            raise own.mistake(f"never uses its weight `{name}`", "Use it in forward, or remove it.")


def _check_shape(own: UserPart, outputs: object, wanted: tuple[int, ...]) -> None:
    if not isinstance(outputs, Tensor) or outputs.shape != wanted:
        found = list(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
        remedy = "End with a linear layer to the outputs, and do not squeeze it."
        raise own.mistake(f"returns {found}, where {list(wanted)} is needed", remedy)
