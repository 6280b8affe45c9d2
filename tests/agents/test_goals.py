"""gcbc and gciql: their goals, their losses by hand, their effects, and policies that take a goal."""

from collections import Counter
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import offbench
from offbench.catalog.lookup import find_task
from offbench.errors import InputError
from offbench.nets.noise import Stream
from offbench.tasks.environments import make_task_env
from offbench.tasks.set_goals import reset_with_goal
from tests.agents.test_losses import BATCH, ZeroNoise
from tests.catalog.test_ogbench import FILE, write_walk
from tests.samples import build_agent, dataset, learner_for, make_constant, pendulum, run_config, tiny

WITH_GOALS = replace(BATCH, goal=BATCH.obs, value_goal=BATCH.obs)


class Line(gymnasium.Env):
    """Its two tasks are to walk from 0 to −3 and to 3."""

    num_tasks = 2
    observation_space, action_space = Box(-9, 9, (1,)), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.place, self.goal = (
            np.zeros(1, np.float32),
            np.float32([6 * (options or {"task_id": 1})["task_id"] - 9]),
        )
        return self.place, {"goal": self.goal}

    def step(self, action):
        self.place = self.place + action
        success = bool(abs(self.place - self.goal) < 0.5)
        return self.place, float(success), success, False, {"success": success}


gymnasium.register("Line-v0", Line, max_episode_steps=8, disable_env_checker=True)


def walks(length):
    """Short walks from all over the line, with no rewards."""
    rng = np.random.default_rng(0)
    moves = rng.uniform(-1, 1, (300, length, 1))
    after = rng.uniform(-4, 4, (300, 1, 1)) + moves.cumsum(1)
    ends = np.arange(300 * length) % length == length - 1
    columns = (each.reshape(-1, 1) for each in (after - moves, moves))
    return offbench.Dataset.from_arrays(
        *columns, next_observations=after.reshape(-1, 1), terminals=0 * ends, timeouts=ends
    )


def drawn(name, data, **changes):
    config = {"hidden": (4,), "batch_size": 20_000, "normalize": False} | changes
    learner = learner_for(run_config(name, data, steps=1, config=config))
    return learner.phases[0].sample(Stream([0], "test").at(0))[0].map(lambda each: each[0])


def shares(goals):
    return {tuple(map(int, goal)): n / len(goals) for goal, n in Counter(map(tuple, goals.tolist())).items()}


def test_an_actors_goal_is_any_later_state_up_to_an_end_or_a_gap():
    batch = drawn("gcbc", dataset([np.zeros(6), np.zeros(2)]).select(np.array([0, 1, 2, 4, 5, 6, 7])))
    for start, later in (((0, 0), [1, 2, 3]), ((0, 4), [5, 6]), ((1, 1), [2])):
        found = shares(batch.goal[(batch.obs == torch.tensor(start)).all(1)])
        assert found == pytest.approx({(start[0], step): 1 / len(later) for step in later}, abs=0.03)


def test_a_values_goal_is_the_state_itself_a_geometric_way_ahead_or_anywhere():
    batch = drawn("gciql", dataset([np.full(3, 7), np.full(1, 7)]), discount=0.5)
    first = (batch.obs == 0).all(1)
    anywhere = 0.3 / 4
    expected = {(0, 0): 0.2 + anywhere, (0, 1): 0.25 + anywhere, (0, 2): 0.125 + anywhere, (0, 3): 0.125}
    assert shares(batch.value_goal[first]) == pytest.approx(expected | {(1, 0): anywhere}, abs=0.02)
    is_reached = (batch.value_goal == batch.obs).all(1)
    assert torch.equal(batch.reward, is_reached.float() - 1)
    assert torch.equal(batch.discount, 0.5 * ~is_reached)


def test_the_losses():
    cloner, agent = (build_agent(name, [0], 1, 2) for name in ("gcbc", "gciql"))
    for network in (cloner.actor, agent.actor):
        make_constant(network, [2.0, 0.0])
    make_constant(agent.critics, -4.0, -1.0)
    make_constant(agent.critics.target, -3.0, 0.0)
    make_constant(agent.value, -1.0)
    cloning = np.array([1, 9.25]) / 2
    assert cloner.update(WITH_GOALS, ZeroNoise(), 0)["actor_loss"][0].tolist() == pytest.approx(cloning)
    found = {name: values[0].tolist() for name, values in agent.update(WITH_GOALS, ZeroNoise(), 0).items()}
    assert found["value_loss"] == pytest.approx([0.1 * 4] * 2)
    assert found["critic_loss"] == pytest.approx([4.1**2 + 1.1**2, 6**2 + 3**2])
    assert found["actor_loss"] == pytest.approx(1 + 0.3 * cloning)


def train(name, data, steps, **changes):
    config = {"hidden": (32, 32), "batch_size": 128, "actor_lr": 3e-3} | changes
    return offbench.train(name, data, env="Line-v0", steps=steps, eval_episodes=4, config=config)[0]


def test_gcbc_walks_to_the_goal_that_it_is_given_wherever_it_is_played():
    run = train("gcbc", walks(4), 200)
    offbench.export(run.path, "policy.onnx")
    for file in (run.path, "policy.onnx"):
        assert offbench.evaluate(file, 4, env="Line-v0")["success_rate"] == 1
        policy = offbench.load_policy(file)
        assert np.sign(policy(np.zeros((2, 1)), goal=[[-2], [2]])).tolist() == [[-1], [1]]
        assert policy([0.0], goal=[2]) > 0
        with pytest.raises(InputError, match="needs a goal"):
            policy([0.0])
    with pytest.raises(InputError, match="needs a goal"):
        offbench.collect("Line-v0", run.path, 10)


def test_gciql_stitches_single_steps_into_a_way_only_by_its_values():
    settings = {"critic_lr": 3e-3, "value_lr": 3e-3, "tau": 0.2, "actor_random_goals": 1, "discount": 0.9}
    runs = [train("gciql", walks(1), 400, alpha=alpha, **settings) for alpha in (0.01, 1e4)]
    assert [offbench.evaluate(run.path)["success_rate"] for run in runs] == [1, 0]


def test_without_goals_in_the_environment_there_is_no_score_and_no_online_phase(caplog):
    (run,) = offbench.train("gciql", pendulum(), steps=1, config=tiny("gciql"))
    assert "There will be no score. Pendulum-v1 sets no goal" in caplog.text
    assert not run.record.experiment.eval_episodes
    with pytest.raises(InputError, match="no online phase"):
        offbench.train("gciql", pendulum(), steps=1, online_steps=5)
    assert run_config("gciql", pendulum(), config={"n_step": 3}).settings.agent.n_step == 1


def test_an_ogbench_name_brings_its_presets_and_its_five_tasks(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_walk(tmp_path / "ogbench" / FILE)
    config = run_config("gciql", name := "pointmaze-medium-navigate-v0", steps=1)
    assert config.dataset.next_observations[:, 0].tolist() == [20, 22, 23, 1, 2, 3]
    assert (config.dataset.terminated.any(), config.dataset.has_rewards) == (False, False)
    assert (config.experiment.eval_episodes, config.settings.agent.alpha) == (250, 0.003)
    with make_task_env(task := find_task(name)) as env:
        for episode in range(10):
            goal = reset_with_goal(env, task, episode, episode)[1]
            assert np.allclose(goal, env.unwrapped.task_infos[episode % 5]["goal_xy"], atol=1)


@pytest.mark.parametrize("name", ["antmaze-medium-navigate-v0", "cube-single-play-v0"])
def test_a_seed_repeats_its_goal(name):
    with make_task_env(task := find_task(name)) as env:
        goals = [reset_with_goal(env, task, seed, 0)[1].copy() for seed in (3, 4, 3)]
    assert np.array_equal(goals[0], goals[2])
    assert not np.array_equal(goals[0], goals[1])
