"""What every agent must do."""

import numpy as np
import pytest

import offbench
from offbench.agents.registry import AGENTS
from tests.samples import actions_of, brief, independent_rows, tiny

every_agent = pytest.mark.parametrize("name", AGENTS)


@every_agent
def test_the_public_checks_pass(name):
    passed = offbench.check_agent(name, {"hidden": (8, 8) if name == "dt" else (8, 6)})
    assert "saves and loads its policy" in passed
    assert name == "reinforce" or {"keeps seeds apart", "has a static update"} <= set(passed)


@every_agent
def test_seed_zero_ends_with_the_same_bytes_whoever_shares_its_stack(name):
    options = brief(name, 16) | {
        "eval_every": 8,
        "eval_episodes": 20 if name == "her" else 1,
        "holdout": 0.2 * bool(AGENTS[name].default_steps),
    }
    first, neighbour, _ = offbench.train(name, seeds=[0, 1, 2], out="a", **options)
    second, *_ = offbench.train(name, seeds=[0, 3, 4], out="b", **options)
    scores = [] if AGENTS[name].traits().takes_goal else ["evaluations.csv"]  # Pendulum sets no goal.
    for file in ("policy.safetensors", "metrics.csv", "checkpoint-16.safetensors", *scores):
        assert (first.path / file).read_bytes() == (second.path / file).read_bytes()
        assert (first.path / file).read_bytes() != (neighbour.path / file).read_bytes()


@pytest.mark.parametrize("name", [name for name, agent in AGENTS.items() if agent.default_steps])
def test_odd_bounds_actions_on_them_and_fewer_rows_than_a_batch(name):
    obs = np.linspace(-1, 1, 12).reshape(-1, 1)
    data = independent_rows(obs, np.where(obs > 0, 30.0, 10.0), np.zeros(12), obs)
    (run,) = offbench.train(name, data, steps=10, config=tiny(name))
    actions = actions_of(offbench.load_policy(run.path), obs * 1000)
    assert run.status == "done"
    assert ((actions >= 10) & (actions <= 30)).all()
