import pytest
import torch

from offbench.engine.processor import onednn_is_exact
from offbench.nets import products
from offbench.nets.products import product

PATHS = [
    "blas",
    pytest.param("onednn", marks=pytest.mark.skipif(not onednn_is_exact(), reason="no oneDNN")),
    "bf16",
]


def value_and_two_derivatives(multiply, left, right):
    left, right = left.clone().requires_grad_(), right.clone().requires_grad_()
    result = multiply(left * 1, right * 1)
    (slope,) = torch.autograd.grad(result.square().sum(), left, create_graph=True)
    return result, slope, *torch.autograd.grad(slope.square().sum(), (left, right))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("shape", [(70, 64, 80), (70, 64, 3), (70, 1, 80), (70, 64, 1), (2, 5, 4)])
def test_every_form_is_the_product_to_second_order(path, shape):
    generator = torch.Generator().manual_seed(0)
    left, right = (
        torch.randn(3, *shape[:2], generator=generator),
        torch.randn(3, *shape[1:], generator=generator),
    )
    ours = value_and_two_derivatives(lambda a, b: product(a, b, path), left, right)
    exact = value_and_two_derivatives(torch.bmm, left.double(), right.double())
    rounds = path == "bf16" and min(shape) >= 64
    for found, expected in zip(ours, exact, strict=True):
        assert found.dtype == torch.float32
        assert (
            (1e-4 if rounds else 0)
            <= (found - expected).norm() / expected.norm()
            < (2e-2 if rounds else 1e-5)
        )


def test_a_gradient_that_nobody_asked_for_is_not_computed(monkeypatch):
    left, right = torch.ones(1, 2, 3, requires_grad=True), torch.ones(1, 3, 4, requires_grad=True)
    result = product(left * 1, right * 1, "blas")
    calls = []
    monkeypatch.setattr(products, "_multiply", lambda a, b, path: calls.append(path) or a @ b)
    torch.autograd.grad(result.sum(), left)
    assert len(calls) == 1


@pytest.mark.skipif(not onednn_is_exact(), reason="needs oneDNN")
def test_a_stack_of_one_takes_a_bias_in_place():
    left, right = torch.ones(1, 64, 64), torch.ones(1, 64, 64, requires_grad=True)
    product(left, right, "onednn").add_(1).sum().backward()
    assert (right.grad == 64).all()
