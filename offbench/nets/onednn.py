"""A stacked fp32 product on oneDNN, which no public operator reaches without allowing it to round."""

import torch
from torch import Tensor


def onednn_product(left: Tensor, right: Tensor) -> Tensor:
    """`[stack, rows, inner] @ [stack, inner, columns]`, with no gradient."""
    linear = torch.ops.mkldnn._linear_pointwise.default
    parts = [linear(x, weight.T, None, "none", [], "") for x, weight in zip(left, right, strict=True)]
    if len(parts) > 1:
        return torch.stack(parts)
    # No copy, and no view either: autograd forbids adding a bias in place to one of those.
    return torch.ops.aten._unsafe_view.default(parts[0], (1, *parts[0].shape))


def _shape_only(left: Tensor, right: Tensor) -> Tensor:
    return left.new_empty(*left.shape[:2], right.shape[2])


# An operator of our own, because Inductor accepts the private one only with constant weights.
_LIBRARY = torch.library.Library("offbench", "DEF")
_LIBRARY.define("onednn_product(Tensor left, Tensor right) -> Tensor")
_LIBRARY.impl("onednn_product", onednn_product, "CPU")
_LIBRARY.impl("onednn_product", _shape_only, "Meta")

onednn_operator = torch.ops.offbench.onednn_product.default
