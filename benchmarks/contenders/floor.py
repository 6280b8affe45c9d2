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


class Product(NamedTuple):
    stack: int
    rows: int
    inner: int
    columns: int
    transposed: str = ""


def forward(widths: Sequence[int], stack: int = 1, rows: int = BATCH) -> list[Product]:
    return [Product(stack, rows, *pair) for pair in itertools.pairwise(widths)]


def through(widths: Sequence[int], stack: int = 1) -> list[Product]:
    """Forward, and back to the inputs."""
    back = [Product(stack, BATCH, outputs, inputs, "right") for inputs, outputs in itertools.pairwise(widths)]
    return forward(widths, stack) + back


def trained(widths: Sequence[int], stack: int = 1) -> list[Product]:
    """Forward, and back to the weights. The first layer's inputs need no gradient."""
    weights = [
        Product(stack, inputs, BATCH, outputs, "left") for inputs, outputs in itertools.pairwise(widths)
    ]
    return forward(widths[:2], stack) + through(widths[1:], stack) + weights


def two_updates(case: str) -> list[Product]:
    actor, squashed = (OBS, *HIDDEN, ACTION), (OBS, *HIDDEN, 2 * ACTION)
    critic, value = (OBS + ACTION, *HIDDEN, 1), (OBS, *HIDDEN, 1)
    model = (OBS + ACTION, *workload.MODEL_HIDDEN, 2 * (OBS + 1))
    critics = forward(critic, 2) + trained(critic, 2)
    rows = workload.ROLLOUT_ROWS
    return {
        "td3_bc": 2 * (forward(actor) + critics) + trained(actor) + through(critic),
        "iql": 2 * (forward(value) + trained(value) + critics + trained(actor)),
        "mopo": 2 * (forward(squashed) + critics + trained(squashed) + through(critic, 2)),
        "dynamics": 2 * trained(model, MEMBERS),
        "rollouts": 2 * (forward(squashed, 1, rows) + forward(model, MEMBERS, rows)),
    }[case]


@cache
def _arena(role: str) -> Tensor:
    return torch.randn(MEMBERS * workload.ROLLOUT_ROWS * max(HIDDEN))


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
