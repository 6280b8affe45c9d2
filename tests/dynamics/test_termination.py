"""The learned termination: what it predicts, when it is used, and what a policy makes of it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import offbench
from offbench.dynamics.termination import TerminationModel, fit_termination
from results.model_based import cliff
from tests.samples import independent_rows, pendulum, run_config, tiny

SMALL = {"hidden": (16,), "members": 2, "elites": 2, "lr": 0.01, "max_updates": 300}


def fitted(inputs, terminated, rewards, cap=300):
    model = TerminationModel(inputs.shape[1], [0]).requires_grad_(False)
    fit_termination(model, torch.tensor(inputs).float(), terminated, np.float32(rewards), 0, cap)
    return lambda rows: [each[0].numpy() for each in model(torch.tensor(rows).float()[None])]


def test_a_rare_ending_is_located_and_its_reward_is_learned():
    inputs = np.random.default_rng(0).normal(size=(5000, 2))
    predict = fitted(inputs, inputs[:, 0] > 2, np.where(inputs[:, 0] > 2, -100 + 10 * inputs[:, 1], 1))
    chance, reward = predict(np.array([[1.6, 0], [2.4, -1], [2.4, 1]]))
    assert chance == pytest.approx([0, 1, 1], abs=0.1)
    assert reward[1:] == pytest.approx([-110, -90], abs=2)


def test_endings_that_come_by_chance_keep_their_rate():
    rng = np.random.default_rng(0)
    ends = rng.random(4000) < 0.02
    chance, _ = fitted(rng.normal(size=(4000, 6)), ends, np.zeros(4000))(rng.normal(size=(1000, 6)))
    assert chance.mean() == pytest.approx(ends.mean(), rel=0.2)
    assert chance.max() < 0.1


@pytest.mark.parametrize(("ends", "expected"), [(0, [0, 0]), (1, [1, 0]), (20, [1, 1])])
def test_no_terminal_or_one_or_nothing_else(ends, expected):
    inputs = np.r_[[[3.0]], np.linspace(-1, 1, 19)[:, None]]
    chance, _ = fitted(inputs, np.arange(20) < ends, np.ones(20), cap=100)(inputs[[0, 9]])
    assert chance == pytest.approx(expected, abs=0.1)


def test_episodes_of_one_step_keep_their_rewards():
    inputs = np.linspace(-1, 1, 200)[:, None]
    chance, reward = fitted(inputs, np.ones(200, bool), 3 * inputs[:, 0], cap=100)(np.array([[-0.5], [0.5]]))
    assert chance.tolist() == [1, 1]
    assert reward == pytest.approx([-1.5, 1.5], abs=0.1)


def test_a_terminal_reward_is_counted_once():
    """A fifth of all steps end at random and cost 10, and the others pay 1."""
    rng = np.random.default_rng(0)
    obs, ends = rng.normal(size=(2000, 1)), rng.random(2000) < 0.2
    data = independent_rows(obs, rng.uniform(-1, 1, (2000, 1)), np.where(ends, -10.0, 1), obs, ends)
    model, buffer = offbench.fit_dynamics(data, config=SMALL), offbench.ReplayBuffer.from_dataset(data)
    rows = model.rollout(lambda obs: 0 * obs, buffer, 4000, 1).sample_raw(4000)
    assert rows.terminated.float().mean() == pytest.approx(0.2, abs=0.04)
    assert torch.equal(rows.reward, torch.where(rows.terminated, -10.0, 1.0))
    given = model.rollout(lambda obs: 0 * obs, buffer, 100, 1, termination="never")
    assert not given.sample_raw(100).terminated.any()


def test_it_is_learned_only_where_terminals_have_no_rule():
    def learns(data, **config):
        return run_config("mopo", data, config=config).experiment.config["dynamics.learn_termination"]

    walks = cliff.random_walks()
    falling = replace(pendulum(), terminated=pendulum().truncated)
    assert learns(walks)
    assert not learns(walks, termination="never")
    assert not learns(falling)
    assert learns(replace(falling, task=None))
    assert learns(falling, **{"dynamics.learn_termination": True})
    assert not learns(replace(pendulum(), task=None))
    with pytest.raises(offbench.InputError, match="one rule"):
        learns(walks, **{"termination": "never", "dynamics.learn_termination": True})


def test_mbpo_learns_the_ends_of_an_unknown_environment():
    config = tiny("mbpo", horizon=4, rollouts=100, rollout_every=100, random_steps=100, updates_per_step=0.1)
    config["dynamics"]["max_updates"] = 50
    (run,) = offbench.train("mbpo", env="Fork-v0", online_steps=110, eval_episodes=0, config=config)
    # Half of all actions end an episode, so a rollout has 1 + 1/2 + 1/4 + 1/8 steps.
    assert run.record.last_metrics["rollout_length"] == pytest.approx(1.875, abs=0.4)


def test_diagnose_scores_it(cli):
    offbench.save_dataset(cliff.random_walks(), "walks.hdf5")
    line = "diagnose walks.hdf5 --holdout 0.3 --set hidden=8 --set max_updates=300"
    (scores,) = json.loads(cli(f"{line} --json").stdout)["termination"]
    assert scores["expected"] == pytest.approx(scores["terminals"], rel=0.4)
    assert min(scores["recall"], scores["precision"], scores["skill"]) > 0.6
    assert "recall" in cli(line).stdout


def test_mopo_stops_short_of_a_cliff_in_any_units():
    columns, rates = (1e4, 1e-4), dict.fromkeys(("actor_lr", "critic_lr", "temperature_lr"), 5e-3)
    config = {"hidden": (32, 32), "batch_size": 128, "real_ratio": 0, "tau": 0.05, "discount": 0.9}
    config |= rates | {"dynamics": SMALL, "rollouts": 500, "rollout_every": 200}
    (run,) = offbench.train("mopo", cliff.random_walks(columns, 500), steps=800, config=config)
    outcome = cliff.outcome(run, columns)
    assert outcome["falls"] < 0.05
    assert outcome["last_position"] > 0.7
