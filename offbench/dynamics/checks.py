"""Tries the parts of a rollout on a few made-up rows, so that a mistake shows before the long fit."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import DynamicsConfig, RolloutConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.penalties import penalty_function
from offbench.dynamics.plain import model_part
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.nets.mistakes import UserPart
from offbench.nets.noise import Stream
from offbench.plugins import Plugin
from offbench.tasks.termination import Rule, rule_function

log = logging.getLogger(__name__)

ROWS = 37
"""A prime, so that the rows' axis is seldom as long as another."""
ROUNDING = 1e-4
PENALTY_PROTOCOL = (
    "Write a torch function of the members' (mean, std), each [seed, member, row, obs + 1], that returns "
    "float32 [seed, row]."
)
RULE_PROTOCOL = "Give a torch function of the next observations, [row, obs], that returns booleans, [row]."


@torch_defaults()
def check_parts(rollout_config: RolloutConfig, obs_dim: int, action_dim: int) -> None:
    """Raise an `InputError` that says what to mend."""
    config, members = rollout_config, rollout_config.dynamics.members
    std = check_model(config.dynamics, obs_dim, action_dim)
    if config.penalty:
        check_penalty(config.penalty_kind, members, obs_dim, std is not None and not std.any())
        if config.penalty_kind == "aleatoric" and std is not None and (std == std[0]).all():
            log.warning(
                "The model's std was the same on every row of a trial. If it does not depend on the row, "
                "the aleatoric penalty is a constant: set a penalty_kind such as ensemble-std."
            )
    if config.halt and members == 1:
        raise InputError(
            "Rollouts halt where the members disagree, and one member never does. Raise dynamics.members."
        )
    if config.termination is not None:
        part = rule_part(config.termination)
        obs = _made_up(1, ROWS, obs_dim)[0]
        _check_by_row(part, partial(_pure_call, part, (ROWS,), torch.bool), [obs], {"rows": (0, 0)})


def rule_part(rule: str | Plugin | Rule) -> UserPart:
    code = rule_function(rule) if isinstance(rule, str | Plugin) else rule
    return UserPart("termination rule", getattr(rule, "__qualname__", _name(rule)), code, RULE_PROTOCOL)


@torch_defaults()
def check_model(config: DynamicsConfig, obs_dim: int, action_dim: int) -> Tensor | None:
    """Return the deviations, `[row, obs + 1]`, that a model of the user's own predicts before its fit."""
    if not isinstance(config.model, Plugin):
        return None
    part, single = model_part(config.model), DynamicsConfig(members=1, elites=1, model=config.model)
    model, twin = (build_dynamics(single, obs_dim, action_dim, [0]) for _ in range(2))
    inputs, target = _made_up(1, ROWS, obs_dim + action_dim), _made_up(1, 1, ROWS, obs_dim + 1)
    if model.is_raw:  # Known physics may take a root or a logarithm.
        inputs = inputs.sigmoid()
    mean, std = outcome = model(inputs)
    if not (mean.isfinite() & std.isfinite()).all():
        raise part.mistake("predicts NaN or infinity", "Keep logarithms, roots and divisions away from 0.")
    if not all(map(torch.equal, outcome, twin(inputs))):
        raise part.mistake("does not repeat for a seed", "Draw with torch's random functions, and no others.")
    _check_by_row(part, lambda rows: torch.cat(model(rows), -1), [inputs], {"rows": (1, 2)})

    _check_loss(part, model, inputs[None, :, : config.batch_size], target[:, :, : config.batch_size])
    return std[0, 0]


def _check_loss(part: UserPart, model: BaseDynamics, inputs: Tensor, target: Tensor) -> None:
    loss = model.requires_grad_().loss(inputs, target)
    if not loss.requires_grad:
        raise part.mistake("has a loss with no gradient", "Compute it in torch, with no NumPy or detach().")
    with part.blamed():
        loss.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    if unused := [name.removeprefix("members.") for name in gradients if gradients[name] is None]:
        log.warning("The loss of %s gives no gradient to %s.", part.name, ", ".join(unused).replace("/", "."))
    if not all(each is None or each.isfinite().all() for each in (loss, *gradients.values())):
        raise part.mistake(
            "has a loss or a gradient that is NaN or infinite",
            "Keep std above 0, and logarithms, roots and divisions away from 0.",
        )


def check_penalty(kind: str | Plugin, members: int, obs_dim: int, is_deterministic: bool) -> None:
    lacks = {}
    if is_deterministic:
        lacks["a deterministic model, whose std is 0"] = "Set a penalty_kind such as ensemble-std."
    if members == 1:
        lacks["one member"] = "Raise dynamics.members."
    if not (lacks or isinstance(kind, Plugin)):
        return
    part = UserPart("penalty", _name(kind), penalty_function(kind), PENALTY_PROTOCOL)
    seeds = 3 if members == 2 else 2
    mean, std = _made_up(seeds, 2, members, ROWS, obs_dim + 1).unbind(1)
    sizes = torch.logspace(-2, 0.5, ROWS).unsqueeze(1)
    mean, std = sizes * mean, sizes * std.sigmoid() * (not is_deterministic)
    call = partial(_pure_call, part, (seeds, ROWS), torch.float32)
    values = call(mean, std)
    _pure_call(part, (1, ROWS), torch.float32, mean[:1], std[:1])  # A bare squeeze() fails only here.

    context, remedy = f" with {' and '.join(lacks)}" if lacks else "", " ".join(lacks.values())
    if not values.isfinite().all():
        raise part.mistake(
            f"is NaN or infinite{context}", remedy or "Keep logarithms, roots and divisions away from 0."
        )
    if values.min() < -ROUNDING:
        raise part.mistake(
            f"is as low as {values.min():.3g}, which would reward uncertainty", "Return 0 or more."
        )
    _check_by_row(part, call, [mean, std], {"seeds": (0, 0), "rows": (2, 1)})
    if values.min() == values.max():
        sameness = f"is {values.max():.3g} on every row{context}"
        if lacks:
            raise part.mistake(sameness, f"{remedy} Or set penalty=0.")
        log.warning("The penalty %s %s of a trial on random predictions.", part.name, sameness)


def _name(part: object) -> str:
    return part.name if isinstance(part, Plugin) else str(part)


def _made_up(seeds: int, *shape: int) -> Tensor:
    return Stream(range(seeds), "trial of a part").at(0).normal(*shape)


class _NoNumPy(TorchFunctionMode):
    def __init__(self, part: UserPart) -> None:
        super().__init__()
        self.part = part

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.numpy, Tensor.__array__):
            raise self.part.mistake("uses NumPy, which runs neither compiled nor on a GPU")
        return function(*args, **kwargs or {})


def _pure_call(part: UserPart, shape: tuple[int, ...], dtype: torch.dtype, *inputs: Tensor) -> Tensor:
    copies = [each.clone() for each in inputs]
    with _NoNumPy(part), torch.no_grad():
        result = part.checked(part(*copies), "result", shape, dtype)
    if not all(map(torch.equal, inputs, copies)):
        raise part.mistake("changes its arguments", "Use no operation in place, such as -= or abs_().")
    return result


def _check_by_row(
    part: UserPart, call: Callable[..., Tensor], inputs: Sequence[Tensor], axes: dict[str, tuple[int, int]]
) -> None:
    """Changing half of the inputs along an axis must leave the other half's results as they were.

    `axes` has each axis's place in the inputs and in the result.
    """
    before = call(*inputs)
    if not torch.equal(before, call(*inputs)):
        raise part.mistake("gives other results for the same rows", "Use no random numbers and no state.")
    for name, (given, returned) in axes.items():
        kept = before.shape[returned] // 2
        changed = [each.clone() for each in inputs]
        for each in changed:
            each.movedim(given, 0)[kept:].mul_(3).add_(1)
        if not before.isclose(call(*changed)).narrow(returned, 0, kept).all():
            raise part.mistake(
                f"mixes {name}: its result for one depends on the others",
                f"Give each mean, sum, maximum or norm a dim, and never that of the {name}.",
            )
