import pytest
import torch

from offbench.nets.adam import Adam
from offbench.nets.layers import MLP, truncated_normal_init, uniform_init
from offbench.nets.noise import Stream


def test_each_seed_and_member_is_its_own_network():
    noise = Stream([0, 1], "test").at(0)
    mlp, x = MLP(noise, (4, 6, 5), members=300), noise.normal(7, 4)
    first, last = mlp.layers
    hidden = (x[1] @ first.weight[1, 299] + first.bias[1, 299]).relu()
    torch.testing.assert_close(mlp(x)[1, 299], hidden @ last.weight[1, 299] + last.bias[1, 299])
    torch.testing.assert_close(mlp(x, members=1), mlp(x)[:, :1])


def test_initial_weights_have_the_published_spread():
    noise = Stream([0], "test").at(0)
    weight, _ = uniform_init(noise, 1, 400, 100)
    assert (weight.min(), weight.max()) == pytest.approx((-0.05, 0.05), rel=0.01)
    weight, bias = truncated_normal_init(noise, 1, 400, 100)
    assert (weight.abs().max(), weight.std(), bias.abs().max()) == pytest.approx(
        (0.05, 0.8796 / 40, 0), rel=0.02
    )


def test_adam_matches_pytorch_and_its_cosine_stays_at_zero():
    ours, theirs = torch.ones(2, 3), torch.ones(2, 3, requires_grad=True)
    adam, reference = Adam([ours], 0.1, decay_steps=6), torch.optim.Adam([theirs], 0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(reference, 6)
    for step in range(9):
        theirs.grad = Stream([0, 1], "test").at(step).normal(3) * torch.tensor([1, 1e-8, 0])
        adam.step([ours], [theirs.grad])
        if step < 6:
            reference.step()
            schedule.step()
        torch.testing.assert_close(ours, theirs.detach())
