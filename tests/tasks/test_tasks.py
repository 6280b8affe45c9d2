import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import offbench
from offbench import InputError
from offbench.catalog.lookup import find_task
from offbench.tasks.environments import inspect_task
from offbench.tasks.known import KNOWN_TASKS
from offbench.tasks.termination import RULES


@pytest.mark.parametrize(
    "task",
    [task for task in KNOWN_TASKS.values() if "legacy" not in task.env_id],
    ids=lambda task: task.env_id,
)
def test_a_known_task_and_its_rule_agree_with_the_simulator(task):
    assert inspect_task(task.env_id) == replace(task, termination=None, reference_returns=None)
    states, falls = [], []
    with offbench.make_env(task.env_id) as env:
        env.action_space.seed(0)
        env.reset(seed=0)
        for _ in range(600):
            state, _, fell, timed_out, _ = env.step(env.action_space.sample())
            states.append(state)
            falls.append(fell)
            if fell or timed_out:
                env.reset()
    assert any(falls) == (task.termination != "never")
    for array in (np.array(states), torch.tensor(np.array(states))):
        assert RULES[task.termination](array).tolist() == falls


@pytest.mark.parametrize("value", [-101, 101, np.nan])
def test_hopper_falls_on_an_unhealthy_value_of_either_sign(value):
    assert RULES["hopper"](np.array([[1.2, 0, value], [1.2, 0, 0]])).tolist() == [True, False]


def test_scores_are_not_clipped():
    task = find_task("hopper-medium-v2")
    low, high = -20.272305, 3234.3
    assert [task.score(each) for each in (low, high, 2 * high - low, 2 * low - high)] == pytest.approx(
        [0, 100, 200, -100]
    )
    assert find_task("Pendulum-v1").score(-150) is None


def test_a_benchmark_clips_actions_and_a_gymnasium_id_stays_stock():
    def reward(name, size):
        with offbench.make_env(name) as env:
            env.reset(seed=0)
            return env.step(np.full(6, size, np.float32))[1]

    assert reward("halfcheetah-medium-v2", 5) == reward("halfcheetah-medium-v2", 1)
    assert reward("HalfCheetah-v4", 5) == pytest.approx(reward("HalfCheetah-v4", 1) - 0.1 * 6 * 24)


def test_an_id_never_imports_a_module():
    with pytest.raises(InputError, match="Unknown environment"):
        find_task("this:Pendulum-v1")
    assert "this" not in sys.modules


def test_the_pinned_mujoco_also_serves_fetch():
    with offbench.make_env("FetchReach-v4") as env:
        env.reset(seed=0)
        assert env.step(np.zeros(4, np.float32))[1] == -1
    assert dict(find_task("FetchReach-v4").observation_layout) == {
        "achieved_goal": 3,
        "desired_goal": 3,
        "observation": 10,
    }
