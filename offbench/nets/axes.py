"""The seed and member axes: weights are `[seed, member, in, out]`, values `[seed, member, row]`."""

from collections.abc import Mapping

from torch import Tensor, nn

MEMBER = 1


def mean_per_seed(values: Tensor) -> Tensor:
    """`[seed, 1]`. A bare `.mean()` would let one seed's numbers into another's update."""
    return values.flatten(1).mean(1, keepdim=True)


def td_error(values: Tensor, target: Tensor) -> Tensor:
    """Every member's `[seed, member, row]` values, less their shared `[seed, row]` target."""
    assert values.ndim == 3
    assert target.shape == values[:, 0].shape
    return values - target.unsqueeze(MEMBER)


def slot_state(module: nn.Module, slot: int) -> dict[str, Tensor]:
    """One seed's share of a stacked module's state."""
    return {name: tensor[slot] for name, tensor in module.state_dict().items()}


def load_slot(module: nn.Module, slot: int, state: Mapping[str, Tensor]) -> None:
    for name, tensor in slot_state(module, slot).items():
        tensor.copy_(state[name].view_as(tensor))
