"""The stacked matrix product. Each of its three uses, forward and backward, takes its own fastest form."""

from typing import Any, Literal

import torch
from torch import Tensor

from offbench.nets.onednn import onednn_operator

MatrixPath = Literal["blas", "onednn", "bf16"]
"""How wide products are computed. Those with a side under `WIDE` are always fp32 BLAS."""

NARROW, WIDE = 32, 64


def product(left: Tensor, right: Tensor, path: MatrixPath) -> Tensor:
    """`[stack, rows, inner] @ [stack, inner, columns]`, differentiable to any order."""
    if not (torch.is_grad_enabled() and (left.requires_grad or right.requires_grad)):
        return _multiply(left, right, path)
    (_, rows, inner), columns = left.shape, right.shape[2]
    if path == "blas" and min(rows, columns) >= NARROW and inner >= (NARROW if left.requires_grad else 2):
        return torch.bmm(left, right)  # Its own gradients have the fastest forms, and cost no Python.
    return _Product.apply(left, right, path)


def _multiply(left: Tensor, right: Tensor, path: MatrixPath) -> Tensor:
    (_, rows, inner), columns = left.shape, right.shape[2]
    if inner == 1:
        return left * right
    if columns == 1 and left.stride(2) == 1 and left.is_cpu:
        return (left * right.mT).sum(2, keepdim=True)  # A compiler fuses this with the activation before it.
    if columns < NARROW <= rows and left.is_cpu:
        # MKL is up to five times as fast with the long side last.
        return torch.bmm(_by_rows(right.mT), left.mT).mT.clone(memory_format=torch.contiguous_format)
    if path == "blas" or min(rows, inner, columns) < WIDE:
        return torch.bmm(left, right)
    if path == "bf16":
        return torch.bmm(left.bfloat16(), right.bfloat16()).float()
    return onednn_operator(left.contiguous(), right)


def _by_rows(narrow: Tensor) -> Tensor:
    """With AVX-512, MKL is thirty times as slow on a narrow product whose operands are both transposed."""
    if narrow.is_contiguous():
        return narrow
    copy = narrow.contiguous()
    return copy.as_strided(copy.shape, copy.stride())  # Inductor would otherwise choose the layout itself.


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, path: MatrixPath) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.path = path
        return _multiply(left, right, path)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        left, right = ctx.saved_tensors
        return (
            product(gradient, right.mT, ctx.path) if _is_wanted(ctx, 0) else None,
            product(left.mT, gradient, ctx.path) if _is_wanted(ctx, 1) else None,
            None,
        )


def _is_wanted(ctx: Any, index: int) -> bool:
    """`needs_input_grad` is also true of a critic's weights while only the actor's gradient is asked for."""
    node = ctx.next_functions[index][0]
    return node is not None and (hasattr(node, "variable") or torch._C._will_engine_execute_node(node))
