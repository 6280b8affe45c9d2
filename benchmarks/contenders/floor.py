"""An update's fp32 matrix products alone, each in its fastest form, on operands that stay in the cache."""

import itertools
import timeit
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks import workload
from benchmarks.workload import ACTION, BATCH, HIDDEN, MEMBERS, OBS, Run
from offbench.engine.processor import fp32_path
from offbench.nets.onednn import onednn_product
from offbench.nets.products import WIDE

DEEP, MODEL = (256, 256, 256), (OBS + ACTION, *workload.MODEL_HIDDEN, 2 * (OBS + 1))


class Product(NamedTuple):
    stack: int
    rows: int
    inner: int
    columns: int
    transposed: str = ""


def forward(widths: Sequence[int], stack: int = 1, rows: int = BATCH) -> list[Product]:
    return [Product(stack, rows, *pair) for pair in itertools.pairwise(widths)]


def through(widths: Sequence[int], stack: int = 1, rows: int = BATCH) -> list[Product]:
    """Forward, and back to the inputs."""
    back = [Product(stack, rows, outputs, inputs, "right") for inputs, outputs in itertools.pairwise(widths)]
    return forward(widths, stack, rows) + back


def to_weights(widths: Sequence[int], stack: int = 1, rows: int = BATCH) -> list[Product]:
    return [Product(stack, inputs, rows, outputs, "left") for inputs, outputs in itertools.pairwise(widths)]


def trained(widths: Sequence[int], stack: int = 1, rows: int = BATCH) -> list[Product]:
    """Forward, and back to the weights. The first layer's inputs need no gradient."""
    return (
        forward(widths[:2], stack, rows) + through(widths[1:], stack, rows) + to_weights(widths, stack, rows)
    )


def soft_actor_critic(hidden: Sequence[int], critics: int = 2, actions: int = 1) -> list[Product]:
    """The critics are trained on that many `actions` a state."""
    actor, critic = (OBS, *hidden, 2 * ACTION), (OBS + ACTION, *hidden, 1)
    target = forward(actor) + forward(critic, critics)
    return target + trained(critic, critics, actions * BATCH) + trained(actor) + through(critic, critics)


def edac() -> list[Product]:
    """The slopes go back to the action, and their own gradient runs forward again."""
    critic = (OBS + ACTION, *DEEP, 1)
    return soft_actor_critic(DEEP, 10) + through(critic, 10) + to_weights(critic, 10)


def mobile() -> list[Product]:
    """Each elite draws ten next states a row, and each of those is valued."""
    drawn = 10 * workload.ELITES * BATCH
    values = forward((OBS, *HIDDEN, 2 * ACTION), 1, drawn) + forward((OBS + ACTION, *HIDDEN, 1), 2, drawn)
    return soft_actor_critic(HIDDEN) + forward(MODEL, workload.ELITES) + values


def fql() -> list[Product]:
    hidden, inputs = (512,) * 4, OBS + ACTION
    actor, velocity, critic = (inputs, *hidden, ACTION), (inputs + 1, *hidden, ACTION), (inputs, *hidden, 1)
    targets = forward(actor) + forward(critic, 2) + 10 * forward(velocity)
    return targets + trained(actor) + through(critic, 2) + trained(velocity) + trained(critic, 2)


def decision_transformer(sequences: int = 64, steps: int = 20, width: int = 128) -> list[Product]:
    """Only a third of the last block's outputs are read. Embedding a timestep needs no product."""
    rows, tokens, products = sequences * steps, 3 * steps, []
    for inputs in (1, OBS, ACTION):
        products += trained((inputs, width), 1, rows)
    for read in (tokens, tokens, steps):
        layers = [((width, 3 * width), tokens), ((width, width, 4 * width, width), read)]
        for widths, count in layers:
            products += through(widths, 1, sequences * count) + to_weights(widths, 1, sequences * count)
        products += 2 * [
            Product(sequences, read, width, tokens, "right"),
            Product(sequences, read, tokens, width),
        ]
        products += 2 * [Product(sequences, tokens, read, width, "left")]
    return products + through((width, ACTION), 1, rows) + to_weights((width, ACTION), 1, rows)


def two_updates(case: str) -> list[Product]:
    actor, squashed = (OBS, *HIDDEN, ACTION), (OBS, *HIDDEN, 2 * ACTION)
    critic, value = (OBS + ACTION, *HIDDEN, 1), (OBS, *HIDDEN, 1)
    critics = forward(critic, 2) + trained(critic, 2)
    rows = workload.ROLLOUT_ROWS
    return {
        "td3_bc": 2 * (forward(actor) + critics) + trained(actor) + through(critic),
        "iql": 2 * (forward(value) + trained(value) + critics + trained(actor)),
        "mopo": 2 * soft_actor_critic(HIDDEN),
        "cql": 2 * soft_actor_critic(DEEP, actions=31),
        "combo": 2 * soft_actor_critic(DEEP, actions=31),
        "sac_n": 2 * soft_actor_critic(DEEP, critics=10),
        "edac": 2 * edac(),
        "mobile": 2 * mobile(),
        "fql": 2 * fql(),
        "dt": 2 * decision_transformer(),
        "dynamics": 2 * trained(MODEL, MEMBERS),
        "rollouts": 2 * (forward(squashed, 1, rows) + forward(MODEL, MEMBERS, rows)),
    }[case]


@cache
def _arena(role: str) -> Tensor:
    return torch.randn(2**23)


def _operand(role: str, stack: int, rows: int, columns: int, transposed: bool = False) -> Tensor:
    """All products share three blocks of memory, so that the floor is not one of memory traffic."""
    flat = _arena(role)[: stack * rows * columns]
    return flat.view(stack, columns, rows).mT if transposed else flat.view(stack, rows, columns)


@cache
def fastest(product: Product) -> Callable[[], object]:
    stack, rows, inner, columns, transposed = product
    left = _operand("left", stack, rows, inner, transposed == "left")
    right = _operand("right", stack, inner, columns, transposed == "right")
    result = _operand("result", stack, rows, columns)
    forms: list[Callable[[], object]] = [partial(torch.bmm, left, right, out=result)]
    if min(rows, columns) < WIDE:
        forms.append(partial(torch.bmm, right.mT, left.mT, out=_operand("result", stack, columns, rows)))
    if inner == 1:
        forms.append(partial(torch.mul, left, right, out=result))
    if fp32_path(torch.device("cpu")) == "onednn":
        pairs = list(zip(left.split(1), right.split(1), strict=True))
        forms.append(lambda: [onednn_product(*pair) for pair in pairs])
    rounds = [[timeit.timeit(form, number=3) for form in forms] for _ in range(15)]
    return forms[int(torch.tensor(rounds).amin(0).argmin())]


def build(case: str, seeds: int, rows: int) -> Run:
    """Seeds go one after another: stacking them would only push operands out of the cache."""
    calls = [fastest(product) for product in two_updates(case)]

    def run(updates: int) -> None:
        for call in calls * (seeds * updates // 2):
            call()

    return run
