"""Estimates with no simulator, against returns that are known in closed form."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import offbench
from offbench.agents import BC
from offbench.data.assembly import assemble
from offbench.evaluation.estimation.candidates import find_candidates
from offbench.evaluation.estimation.model_rollouts import noisy_columns
from offbench.evaluation.estimation.problem import Returns, logged_return
from tests.samples import dataset, independent_rows, pendulum, tiny

DISCOUNT, DECAY, NOISE, HAZARD, LIMIT = 0.8, 0.5, 0.5, 0.1, 12
QUICK = {
    "model": {"hidden": (32, 32), "members": 2, "max_updates": 400, "lr": 0.01},
    "fqe": {"hidden": (32, 32), "members": 2, "updates": 700, "lr": 0.005, "tau": 0.2},
}
TINY = "--horizon 5 --set hidden=8 --set members=2 --set max_updates=10"


def linear_system(hazard):
    """s' = s / 2 + a + noise pays s². It starts at 1, and each step is the last with the chance `hazard`."""
    rng, episodes = np.random.default_rng(0), 5000
    states, actions = [np.ones(episodes)], rng.uniform(-1, 1, (episodes, LIMIT))
    for action in actions.T:
        states.append(DECAY * states[-1] + action + rng.normal(0, NOISE, episodes))
    obs, ends = np.stack(states, 1), rng.random((episodes, LIMIT)) < hazard
    arrays = {"observations": obs[:, :-1, None], "next_observations": obs[:, 1:, None]}
    arrays |= {"actions": actions[..., None], "rewards": obs[:, :-1] ** 2, "terminals": ends}
    arrays["timeouts"] = ~ends & (np.arange(LIMIT) == LIMIT - 1)
    return assemble({name: values[ends.cumsum(1) == ends] for name, values in arrays.items()}, "linear")


def true_return(action, hazard, steps, action_variance=0):
    mean, variance, total = 1, 0, 0
    for step in range(steps):
        total += (DISCOUNT * (1 - hazard)) ** step * (mean**2 + variance)
        mean, variance = DECAY * mean + action, DECAY**2 * variance + NOISE**2 + action_variance
    return total


def constant(action):
    return lambda obs: np.full((*obs.shape[:-1], 1), action)


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize(("hazard", "horizon"), [(HAZARD, None), (0, 4)])
def test_both_methods_find_a_known_return_and_know_their_limits(method, hazard, horizon):
    """With no horizon, the task goes on past the logs' timeouts."""
    actions, data = (0, 0.5, -0.5, 3), linear_system(hazard)
    options = {"method": method, "discount": DISCOUNT, "horizon": horizon, "config": QUICK[method]}
    found = offbench.estimate(data, map(constant, actions), **options)
    table, steps = found.policies, horizon or 100
    truths = [true_return(action, hazard, steps) for action in actions[:3]]
    assert table["estimate"][:3].tolist() == pytest.approx(truths, rel=0.05)
    assert found.data_return == pytest.approx(true_return(0, hazard, steps, 1 / 3), rel=0.03)
    assert table["supported"].tolist() == [True, True, True, False]
    assert table["estimate"].idxmax() == 3
    assert (found.recommended, table["rank"][:3].tolist()) == ("policy 2", [3, 1, 2])
    assert table["action_error"][:2].tolist() == pytest.approx([1 / 3, 1 / 3 + 1 / 4], rel=0.05)


def test_fqe_takes_discrete_actions():
    rng = np.random.default_rng(0)
    obs, choices = rng.normal(size=(2000, 1)), rng.integers(3, 6, 2000)
    data = offbench.Dataset.from_arrays(obs, choices, choices**2, terminals=np.ones(2000), discrete=True)
    found = offbench.estimate(data, [constant(3), constant(5)], config=QUICK["fqe"] | {"updates": 200})
    assert found.policies["estimate"].tolist() == pytest.approx([9, 25], rel=0.05)
    with pytest.raises(offbench.InputError, match="--method fqe"):
        offbench.estimate(data, constant(3), method="model")


def test_the_datas_own_return_counts_episodes_that_were_cut_short():
    # Of the two episodes that reach the second step, one ends there. The first was cut off before it.
    data = dataset([[1], [3, 4], [2, 8, 16]], terminal=[1, 2])
    assert logged_return(data, 0.5, 9) == pytest.approx(2 + 0.5 * 6 + 0.25 * 0.5 * 16)


def test_the_interval_adds_the_members_spread_to_the_sampling_error():
    assert Returns(np.array([9, 10, 11]), 0, 0).interval() == pytest.approx((10, 5.697, 14.303), abs=1e-3)
    assert Returns(np.array([9, 10, 11]), 3, 0).interval() == pytest.approx((10, 8.04, 11.96))


def test_a_models_error_is_told_from_the_systems_noise():
    """Both columns miss by as much. In the first the miss drifts slowly, and the members disagree by it."""

    class Model:
        elites = torch.zeros(1, 2)

        def predict(self, obs, action):
            mean = torch.zeros(1, 2, len(obs), 3)
            mean[0, :, :, 0] = torch.tensor([[0.5], [-0.5]])
            return mean, torch.ones_like(mean)

        def of_elites(self, values):
            return values

    obs = np.zeros((500, 2))
    misses = np.column_stack([np.sin(np.arange(500) / 9), np.random.default_rng(0).normal(0, 0.7, 500)])
    data = independent_rows(obs, obs[:, :1], obs[:, 0], misses)
    assert noisy_columns(Model(), data).tolist() == [True, True]
    object.__setattr__(data, "timestep", np.arange(500))
    assert noisy_columns(Model(), data).tolist() == [False, True]


def test_a_function_of_one_observation_is_not_given_rows():
    functions = [lambda obs: obs[..., :1] / np.abs(obs).max(), lambda obs: obs[:, :1], lambda obs: [obs[1]]]
    obs = torch.tensor([[[1.0, 2, 4], [8, 2, 1], [1, 1, 1], [2, 5, 1]]])
    found = [
        each.runner(obs).flatten().tolist() for each in find_candidates(functions, pendulum(), None, None)
    ]
    assert found == [pytest.approx(each) for each in ([0.25, 1, 1, 0.4], [1, 8, 1, 2], [2, 2, 1, 5])]


def test_functions_with_one_name_are_told_apart():
    def steer(obs):
        return obs[..., :1]

    def names(*functions):
        return [each.name for each in find_candidates(functions, pendulum(), None, None)]

    assert names(steer, constant(0)) == ["steer", "policy 2"]
    assert names(steer, steer) == ["policy 1", "policy 2"]


def test_a_folder_may_mix_agents_and_environments(caplog):
    class Contrary(BC):
        def act(self, obs, noise):
            return -super().act(obs, noise)

    data, options = pendulum(), {"steps": 1, "eval_episodes": 0, "config": tiny("bc"), "out": "runs"}
    (shipped,), (own,) = (offbench.train(agent, data, **options) for agent in ("bc", Contrary))
    (other,) = offbench.train("bc", replace(data, task=replace(data.task, env_id="Other-v0")), **options)
    obs = torch.tensor(data.observations[None, :4])
    found = {each.name: each.runner(obs) for each in find_candidates(["runs"], data, Contrary, None)}
    assert found.keys() == {str(shipped.path), str(own.path)}
    for run, agent in ((shipped, None), (own, Contrary)):
        expected = offbench.load_policy(run.path, agent=agent)(data.observations[:4])
        assert found[str(run.path)][0].numpy() == pytest.approx(expected)
    assert f"{other.path} is left out" in caplog.text
    assert len(find_candidates([other], data, None, None)) == 1


def test_the_command_takes_folders_and_records_its_estimates(cli):
    offbench.save_dataset(pendulum(), "data.hdf5")
    options = {"steps": 4, "eval_every": 2, "eval_episodes": 0, "out": "runs"}
    (bc,) = offbench.train("bc", "data.hdf5", save_policies=True, config=tiny("bc"), **options)
    (dt,) = offbench.train("dt", "data.hdf5", config=tiny("dt"), **options)
    (other,) = offbench.train("bc", dataset([[1, 2]]), config=tiny("bc"), **options)

    result = cli(f"estimate data.hdf5 runs {TINY} --json --record --plot estimates.png")
    found = json.loads(result.stdout)
    names = [str(bc.path / "policy-2.safetensors"), str(bc.path), str(dt.path)]
    assert [each["policy"] for each in found["policies"]] == names
    assert all(each["low"] <= each["estimate"] <= each["high"] for each in found["policies"])
    assert f"{other.path} is left out" in result.stderr
    assert Path("estimates.png").read_bytes().startswith(b"\x89PNG")
    recorded = [(each.step, each.estimate) for run in (bc, dt) for each in run.read_estimates()]
    assert recorded == [
        (step, each["estimate"]) for step, each in zip((2, 4, 4), found["policies"], strict=True)
    ]

    (alone,) = json.loads(cli(f"estimate data.hdf5 {dt.path} {TINY} --json").stdout)["policies"]
    assert alone["estimate"] == pytest.approx(found["policies"][2]["estimate"], rel=1e-5)
    text = cli(f"estimate data.hdf5 {bc.path / 'policy.safetensors'} {TINY} --record --discount 0.5").stdout
    assert "does not cover" in text
    assert [(each.step, each.discount) for each in bc.read_estimates()] == [(4, 0.5)]
    assert bc.read_estimates()[0].settings == "elites=2, hidden=8, max_updates=10, members=2"
    assert "--method model" in cli(f"estimate data.hdf5 {dt.path} --method fqe", status=2).stderr
    assert "does not fit" in cli(f"estimate data.hdf5 {other.path}", status=2).stderr


def test_runs_with_no_environment_are_reported_by_their_estimates(cli, monkeypatch):
    monkeypatch.setattr("offbench.evaluation.estimation.model_rollouts.FIT_LIMITS", (2, 2))
    monkeypatch.setattr("offbench.evaluation.estimation.model_rollouts.STEPS_PER_CANDIDATE", 1)
    monkeypatch.setattr("offbench.evaluation.estimation.problem.NEGLIGIBLE", 0.95)
    offbench.save_dataset(dataset([[1, 2, 3]] * 9), "logs.hdf5")

    class Mine(BC):
        pass

    grid = {"datasets": ["logs.hdf5"], "agents": [Mine], "seeds": [0, 1], "steps": 2, "set": {"hidden": [4]}}
    offbench.sweep(grid | {"estimate": True, "subsets": [{"methods": ["random"], "ratios": [0.5]}]})
    line = "train bc logs.hdf5 --steps 2 --set hidden=4"
    assert ", estimate " in cli(f"{line} --estimate").stdout
    assert cli("report").stdout.count("by model, discount 0.99") == 3
    assert "estimate" not in cli(f"{line} --force").stdout
    cli(f"{line} --seeds 0,1 --time-limit 3 --estimate --out limited")
    (second,) = Path("limited").rglob("seed-1")
    assert "n=2" in (table := cli("report limited --table estimates").stdout)
    assert "horizon 3" in table
    cli(f"estimate logs.hdf5 {second} --horizon 2 --record")
    assert "n=2" not in (table := cli("report limited --table estimates").stdout)
    assert "horizon 2" in table
    assert "has none" in cli("train sac --env Pendulum-v1 --estimate", status=2).stderr


@pytest.mark.parametrize(
    ("data", "policy", "options", "message"),
    [
        (dataset([[1, 2, 3]]), constant(0), {}, "at least two episodes"),
        (pendulum(), constant(0), {"discount": 1.5}, "from 0 to 1"),
        (dataset([[1], [2]]), constant(0), {"discount": 0.9999}, "the limit is 10,000"),
        (pendulum(), constant(0), {"config": {"members": 1}}, "at least 2 members"),
        (pendulum(), constant(0), {"config": {"tau": 1}}, "Unknown model setting"),
        (pendulum(), constant(np.nan), {}, "not finite"),
        (pendulum(), lambda obs: [1, 2], {}, "action of width 1"),
        (pendulum(), [], {}, "no policy"),
    ],
)
def test_bad_input_is_refused_before_any_fit(data, policy, options, message):
    with pytest.raises(offbench.InputError, match=message):
        offbench.estimate(data, policy, **options)
