"""What every agent must do."""

import numpy as np
import pytest
import torch

import offbench
from offbench.agents.registry import AGENTS
from offbench.nets.axes import slot_state
from offbench.nets.noise import Stream
from tests.samples import build_agent, independent_rows, pendulum, random_batch, tiny

pytestmark = pytest.mark.parametrize("name", AGENTS)


def test_seed_zero_ends_with_the_same_bytes_whoever_shares_its_stack(name):
    options = {"steps": 16, "eval_every": 8, "eval_episodes": 1, "holdout": 0.2, "config": tiny(name)}
    first, neighbour, _ = offbench.train(name, pendulum(), seeds=[0, 1, 2], out="a", **options)
    second, *_ = offbench.train(name, pendulum(), seeds=[0, 3, 4], out="b", **options)
    for file in ("policy.safetensors", "evaluations.csv", "metrics.csv", "checkpoint-16.safetensors"):
        assert (first.path / file).read_bytes() == (second.path / file).read_bytes()
        assert (first.path / file).read_bytes() != (neighbour.path / file).read_bytes()


def test_a_diverged_neighbour_changes_nothing(name):
    healthy, poisoned = build_agent(name), build_agent(name)
    for weight in poisoned.parameters():
        weight.data[1] = torch.nan
    for agent in (healthy, poisoned):
        for number in range(1, 5):
            agent.update(
                random_batch(step=number), Stream((0, 1, 2), "updates").at(number), number % agent.period
            )
    torch.testing.assert_close(slot_state(poisoned, 0), slot_state(healthy, 0), rtol=0, atol=0)


def test_the_update_is_static(name):
    with torch.device("meta"):
        agent = build_agent(name)
        for tick in range(agent.period):
            metrics = agent.update(random_batch(), Stream((0, 1, 2), "updates").at(torch.tensor(1)), tick)
            assert {value.shape for value in metrics.values()} <= {(3, 7), (3, 1)}
    assert {len(tensor) for tensor in agent.state_dict().values()} == {3}


def test_odd_bounds_actions_on_them_and_fewer_rows_than_a_batch(name):
    obs = np.linspace(-1, 1, 12).reshape(-1, 1)
    data = independent_rows(obs, np.where(obs > 0, 30.0, 10.0), np.zeros(12), obs)
    (run,) = offbench.train(name, data, steps=10, config=tiny(name))
    actions = offbench.load_policy(run.path)(obs * 1000)
    assert run.status == "done"
    assert ((actions >= 10) & (actions <= 30)).all()
