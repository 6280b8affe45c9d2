"""Each loss on networks that output constants, against arithmetic done by hand."""

import math

import pytest
import torch

from offbench.replay.rows import Batch
from tests.samples import build_agent, make_constant

BATCH = Batch(
    obs=torch.zeros(1, 2, 1),
    action=torch.tensor([[[1.0, 0.0], [-1.0, 0.5]]]),
    reward=torch.tensor([[1.0, 2.0]]),
    next_obs=torch.zeros(1, 2, 1),
    terminated=torch.tensor([[False, True]]),
    discount=torch.tensor([[0.9, 0.0]]),
)
HALF = math.atanh(0.5)


class ZeroNoise:
    normal_like = staticmethod(torch.zeros_like)


def constant_agent(name, actor, **changes):
    agent = build_agent(name, [0], obs_dim=1, action_dim=2, **changes)
    make_constant(agent.actor, actor)
    if name != "bc":
        make_constant(agent.critics, -4.0, -6.0)
        make_constant(agent.critics.target, 20.0, 10.0)
    return agent


def losses(agent):
    return {name: value.mean().item() for name, value in agent.update(BATCH, ZeroNoise(), 0).items()}


def test_bc():
    assert losses(constant_agent("bc", [HALF, 0.0])) == pytest.approx(
        {"actor_loss": (0.25 + 0 + 2.25 + 0.25) / 4}
    )


def test_td3_bc():
    found = losses(constant_agent("td3_bc", [HALF, 0.0], critic_lr=1e-12))
    # The targets are 1 + 0.9 * 10 and, on the terminal row, 2.
    assert found["critic_loss"] == pytest.approx((14**2 + 6**2) / 2 + (16**2 + 8**2) / 2)
    assert found["actor_loss"] == pytest.approx(0.6875 + 2.5)
    assert found["q"] == pytest.approx(-4)


@pytest.mark.parametrize(
    ("value", "expectile", "weight"), [(9.0, 0.7, math.exp(3)), (11.0, 0.3, math.exp(-3)), (5.0, 0.7, 100)]
)
def test_iql(value, expectile, weight):
    agent = constant_agent("iql", [HALF, 0.0])
    make_constant(agent.value, value)
    found = losses(agent)
    target = 1 + 0.9 * value
    assert found["value_loss"] == pytest.approx(expectile * (10 - value) ** 2)
    assert found["critic_loss"] == pytest.approx(((4 + target) ** 2 + 6**2 + (6 + target) ** 2 + 8**2) / 4)
    assert found["actor_loss"] == pytest.approx(weight * ((0.25 + 2.5) / 4 + math.log(2 * math.pi)), rel=1e-5)


@pytest.mark.parametrize(("log_alpha", "alpha"), [(math.log(0.5), 0.5), (3.0, 1.0)])
def test_mopo(log_alpha, alpha):
    agent = constant_agent("mopo", [HALF, 0.0, -1.0, -9.0], critic_lr=1e-12)
    agent.temperature.log.data.fill_(log_alpha)
    found = losses(agent)
    log_prob = 1 + 5 - math.log(2 * math.pi) - math.log(0.75)  # The log deviation of -9 is clamped to -5.
    target = 1 + 0.9 * (10 - alpha * log_prob)
    assert found["critic_loss"] == pytest.approx(((4 + target) ** 2 + 6**2 + (6 + target) ** 2 + 8**2) / 2)
    assert found["actor_loss"] == pytest.approx(alpha * log_prob + 6)
    # The entropy is below its target of -2, so Adam's first step raises the temperature by its rate.
    assert agent.temperature.log.item() - log_alpha == pytest.approx(1e-4, rel=0.01)
