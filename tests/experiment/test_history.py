from dataclasses import dataclass

import numpy as np
import pytest
import torch

import offbench
from offbench.agents import BC, BCConfig
from offbench.errors import InputError
from offbench.experiment.history import with_history
from offbench.policies.runner import actions_along
from tests.samples import dataset, learner_for, pendulum, run_config, tiny


def test_a_row_has_its_own_episodes_latest_observations_and_a_gap_leaves_it_out():
    data = dataset([np.zeros(7), np.zeros(2)]).select(np.array([0, 1, 2, 4, 5, 6, 7, 8]))
    rows = with_history(data, 3)
    assert rows.observations[:, 1::2].tolist() == [
        [0, 0, 0],
        [1, 0, 0],
        [2, 1, 0],
        [6, 5, 4],
        [0, 0, 0],
        [1, 0, 0],
    ]
    assert rows.observations[:, ::2].sum(1).tolist() == [0, 0, 0, 0, 3, 3]
    assert rows.next_observations[:, 1::2].tolist()[2:5] == [[3, 2, 1], [7, 6, 5], [1, 0, 0]]
    with pytest.raises(InputError, match="--unit episode"):
        with_history(data.select(np.array([0, 2, 4])), 2)


def test_only_a_history_shows_which_way_the_state_moves_wherever_the_policy_is_played():
    ways = np.repeat(np.resize([-1.0, 1.0], 60), 4)
    places = np.repeat(np.linspace(-5, 5, 60), 4) + ways * np.tile(np.arange(4), 60)
    data = offbench.Dataset.from_arrays(places[:, None], ways[:, None], ways, time_limit=4)

    def ways_of(file):
        policy = offbench.load_policy(file)
        return [policy(np.array([[step], [-step]])) for step in (2.0, 1.0, 0.0)][-1][:, 0]

    config = {"hidden": (32,), "actor_lr": 0.02}
    blind, run = (offbench.train("bc", data, steps=200, config=config | {"history": n})[0] for n in (1, 2))
    assert np.ptp(ways_of(blind.path)) == 0
    offbench.export(run.path, "policy.onnx")
    for file in (run.path, "policy.onnx"):
        assert ways_of(file) == pytest.approx([-1, 1], abs=0.2)
    assert len(offbench.distill(data, "policy", ratio=0.5, policy=run.path)) == 120


@pytest.mark.parametrize("name", ["iql", "dt", "qc", "gciql", "mopo"])
def test_it_joins_an_agents_own_memory_goals_and_rollouts(name):
    options = {"steps": 3, "eval_episodes": 2, "holdout": 0.2, "config": tiny(name, history=3)}
    (run,) = offbench.train(name, pendulum(), **options)
    offbench.export(run.path, "policy.onnx")  # It compares the graph with the policy.
    if name != "gciql":
        scored = offbench.learning_curves(run.path)["return"].iloc[-1]
        assert offbench.evaluate(run.path)["return_mean"] == pytest.approx(scored, rel=1e-4)


def test_online_rows_have_the_same_history_and_a_later_run_inherits_it():
    data, config = offbench.collect("Sum-v0", "random", 16, progress=False), tiny("iql", history=3)
    learner = learner_for(run_config("iql", data, steps=1, online_steps=10, config=config))
    list(learner.run(0, []))
    table = learner.sources["environment"].ring.table[0].numpy()
    assert np.array_equal(table[:7, 3:6], table[1:8, :3])
    assert np.array_equal(table[:, :2], table[:, 4:6])
    assert not table[8, :3].any()

    offbench.save_dataset(data, "data.hdf5")
    (run,) = offbench.train("iql", "data.hdf5", steps=2, config=config)
    assert offbench.rerun(run.path, out="again")[0].matches
    (later,) = offbench.train("iql", "data.hdf5", steps=2, start_from=run.path)
    assert later.record.experiment.config["history"] == 3


def test_stored_rows_keep_their_true_history_across_a_gap():
    data = dataset([np.zeros(9)]).select(np.array([0, 1, 4, 5, 7, 8]))
    config = run_config("bc", data, steps=1, config=tiny("bc", history=2))
    policy, rows = learner_for(config).policy, torch.tensor(config.observed.observations)[None]
    expected = policy.explore(rows, None)
    assert torch.allclose(actions_along(policy, config.observed), expected, atol=1e-6)


def test_its_runs_can_be_diagnosed_and_replayed_and_what_cannot_work_is_refused_first():
    data = offbench.collect("Sum-v0", "random", 64, progress=False)
    (run,) = offbench.train("mopo", data, steps=1, holdout=0.3, config=tiny("mopo", history=2))
    assert offbench.diagnose_dynamics(data, run.path, horizon=2)
    (run,) = offbench.train("iql", data, steps=1, online_steps=6, config=tiny("iql", history=3))
    replay = offbench.load_replay(run.path)
    assert np.allclose(replay.next_observations, replay.observations + replay.actions)
    with pytest.raises(InputError, match="Leave out --estimate"):
        offbench.train("gcbc", data, steps=1, estimate=True)
    offbench.save_dataset(data, "data.hdf5")
    sweep = {"datasets": ["data.hdf5"], "agents": ["bc"], "steps": 1, "set": {"history": 2}}
    with pytest.raises(InputError, match="needs whole episodes"):
        offbench.sweep(sweep | {"subsets": [{"methods": ["random"], "ratios": [0.5]}]}, dry_run=True)


def test_an_agents_own_setting_of_that_name_stays_its_own():
    @dataclass(frozen=True)
    class Config(BCConfig):
        history: int = 1

    class Mine(BC):
        defaults = Config()

    config = run_config(Mine, pendulum(), steps=1, config={"history": 4})
    assert "history" not in config.experiment.added_settings
    assert config.observed is config.dataset
