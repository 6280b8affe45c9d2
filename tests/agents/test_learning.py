"""Tiny tasks whose right answer is known."""

import numpy as np
import pytest

import offbench
from tests.samples import independent_rows

RNG = np.random.default_rng(0)
OBS, NEXT_OBS, ACTIONS = RNG.uniform(-1, 1, (3, 1000, 1))


@pytest.mark.parametrize("name", ["iql", "td3_bc"])
def test_the_smaller_reward_is_taken_when_the_larger_ends_the_episode(name):
    actions = np.where(ACTIONS > -0.1, 0.5, -0.5)  # The data leans to quitting, so cloning it would quit.
    quits = actions[:, 0] > 0
    data = independent_rows(OBS, actions, 1.0 + quits, NEXT_OBS, quits)
    config = {
        "hidden": (32, 32),
        "batch_size": 64,
        "tau": 0.1,
        "discount": 0.9,
        "actor_lr": 3e-3,
        "critic_lr": 3e-3,
    }
    offbench.train(name, data, env="Fork-v0", steps=500, seeds=[0, 1], config=config)
    table = offbench.report()
    assert (table.loc[0, "return_mean"], table.loc[0, "length_mean"]) == (20, 20)


@pytest.mark.parametrize("name", ["iql", "td3_bc"])
def test_timeouts_do_not_stop_bootstrapping(name):
    data = independent_rows(OBS, ACTIONS, np.ones(1000), NEXT_OBS)
    config = {"hidden": (16,), "batch_size": 64, "tau": 0.5, "discount": 0.9, "critic_lr": 0.01}
    (run,) = offbench.train(
        name, data, steps=600, config=config | ({"value_lr": 0.01} if name == "iql" else {})
    )
    assert run.record.last_metrics["q"] == pytest.approx(10, abs=0.5)


def test_bc_fits_raw_units_far_from_one():
    data = independent_rows(5000 + 100 * OBS, 20 + 8 * OBS, np.zeros(1000), NEXT_OBS)
    config = {"hidden": (32,), "actor_lr": 0.01}
    (run,) = offbench.train("bc", data, steps=300, action_bounds=(10, 30), config=config)
    assert offbench.load_policy(run.path)([[4950], [5050]])[:, 0] == pytest.approx([16, 24], abs=0.3)


def test_mopo_finds_the_best_action_from_imagined_rows_alone():
    data = independent_rows(OBS, 2 * ACTIONS, -10 * abs(2 * ACTIONS[:, 0] - 1), OBS)
    config = {
        "hidden": (32,),
        "batch_size": 64,
        "real_ratio": 0,
        "horizon": 1,
        "discount": 0,
        "rollout_every": 100,
    }
    config |= {"actor_lr": 3e-3, "critic_lr": 0.02}
    config["dynamics"] = {
        "hidden": (32, 32),
        "members": 2,
        "elites": 2,
        "lr": 0.02,
        "batch_size": 64,
        "max_updates": 1000,
    }
    runs = offbench.train("mopo", data, steps=500, seeds=[0, 1, 2], config=config)
    assert [offbench.load_policy(run.path)([0.0])[0] for run in runs] == pytest.approx([1] * 3, abs=0.3)
