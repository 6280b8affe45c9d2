import math
from dataclasses import replace

import pytest
import torch

from offbench.nets.noise import Stream
from tests.agents.test_effects import OBS, bandit, near_half, small
from tests.agents.test_losses import BATCH, HALF, ZeroNoise
from tests.samples import build_agent, learner_for, make_constant, pendulum, run_config, tiny

LOG_PROB = 2 * (-math.log(2 * math.pi) / 2 - math.log(0.75 + 1e-6))
"""Of the mean action, at 0.5 in both dimensions, with a deviation of 1."""


class Drawing(ZeroNoise):
    def uniform(self, *shape):
        return torch.tensor([0.1, 0.9, 0.5]).view(1, *shape)


@pytest.mark.parametrize(("drawn", "entropy", "next_value"), [(2, True, 4 - LOG_PROB), (1, False, 6)])
def test_its_losses(drawn, entropy, next_value):
    agent = build_agent(
        "rlpd", [0], 1, 2, critics=3, target_critics=drawn, backup_entropy=entropy, critic_lr=1e-12
    )
    make_constant(agent.critics, 0.0, 1.0, 5.0)
    make_constant(agent.critics.target, -9.0, 6.0, 4.0)
    make_constant(agent.actor, [HALF, HALF, 0.0, 0.0])
    found = {name: values[0].tolist() for name, values in agent.update(BATCH, Drawing(), 0).items()}
    errors = [sum((q - y) ** 2 for q in (0, 1, 5)) / 3 for y in (1 + 0.9 * next_value, 2)]
    assert found["critic_loss"] == pytest.approx(errors)
    assert found["actor_loss"] == pytest.approx([LOG_PROB - 2] * 2)
    assert found["temperature_loss"] == pytest.approx([1 - LOG_PROB] * 2, rel=1e-5)


def test_layer_norm_bounds_the_values_far_from_the_data():
    reaches = []
    for layer_norm in (True, False):
        agent = small("rlpd", critics=2, layer_norm=layer_norm)
        bandit(agent, 30, near_half, lambda action: action[..., 0])
        reaches.append(agent.critics(OBS + 1e4, OBS).abs().max())
    assert reaches[0] < 5 < 50 < reaches[1]


def test_half_of_a_batch_is_offline_and_the_actor_steps_once_a_step():
    data = replace(pendulum(), rewards=pendulum().rewards * 0 + 7)
    config = tiny("rlpd", updates_per_step=4, random_steps=2, unit_free=False)
    learner = learner_for(run_config("rlpd", data, online_steps=5, config=config))
    assert [phase.steps for phase in learner.phases] == [5]
    list(learner.run(0, []))
    assert (learner.agent.critics.adam.count.item(), learner.agent.actor.adam.count.item()) == (12, 3)
    assert (learner.phases[0].sample(Stream([0], "test").at(0))[0].reward == 7).float().mean() == 0.5
