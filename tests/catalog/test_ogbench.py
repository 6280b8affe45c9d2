import gc
import json
import sys
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import ogbench
import psutil
import pytest
from numpy.testing import assert_array_equal

import offbench
from offbench.catalog.lookup import find_task
from offbench.catalog.ogbench import ENV_IDS, task

NAME, FILE = "pointmaze-medium-navigate-singletask-task1-v0", "pointmaze-medium-navigate-v0.npz"


@pytest.fixture(autouse=True)
def no_home_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def write_walk(path):
    """Two episodes of four states. The first passes through the goal at (20, 20), and goes on."""
    states = np.array([[18, 20], [20, 20], [22, 20], [23, 20], [0, 0], [1, 0], [2, 0], [3, 0]], np.float32)
    path.parent.mkdir(parents=True)
    np.savez(path, observations=states, qpos=states, actions=np.ones((8, 2)), terminals=np.arange(8) % 4 == 3)
    return path


def test_every_name_has_a_registered_environment():
    assert set(ENV_IDS.values()) <= set(gymnasium.registry)


@pytest.mark.parametrize("place", ["ogbench", ".ogbench/data", "download"])
def test_a_masked_row_stops_bootstrapping_and_its_episode_goes_on(tmp_path, host, monkeypatch, place):
    host.files[f"/{FILE}"] = write_walk(tmp_path / place / FILE).read_bytes()
    monkeypatch.setenv("OFFBENCH_OGBENCH_URL", host.url)
    data = offbench.load_dataset(NAME)
    assert (data.rewards.tolist(), data.terminated.tolist()) == ([-1, 0, -1, -1, -1, -1], [0, 1, 0, 0, 0, 0])
    assert (data.episode_lengths.tolist(), data.next_observations[:, 0].tolist()) == (
        [3, 3],
        [20, 22, 23, 1, 2, 3],
    )
    assert len(host.requests) == (place == "download")


def test_the_sample_has_the_ogbench_loaders_rows(public_data, monkeypatch, cli):
    monkeypatch.setenv("OGBENCH_DATASET_DIR", str(public_data / "ogbench"))
    facts = json.loads(cli("info --json", NAME).stdout)
    assert [facts[key] for key in ("transitions", "reward_sum", "terminals", "episodes")] == [
        100_000,
        -99_054,
        946,
        100,
    ]
    _, theirs, _ = ogbench.make_env_and_datasets(NAME, dataset_path=str(public_data / "ogbench" / FILE))
    ours = offbench.load_dataset(NAME).to_d4rl()
    for key in ("observations", "actions", "rewards", "next_observations"):
        assert_array_equal(ours[key], theirs[key])
    assert_array_equal(ours["terminals"], theirs["masks"] == 0)


def test_the_score_is_the_success_rate_and_the_same_twice(cli):
    """A policy that heads for the goal around the walls arrives; one that stands still does not."""
    with offbench.make_env(NAME) as env:
        maze, rows = env.unwrapped, []
        for seed in range(8):
            state, over = env.reset(seed=seed)[0], False
            while not over:
                way = maze.get_oracle_subgoal(state, maze.cur_goal_xy)[0] - state
                rows.append((state, way / np.linalg.norm(way)))
                state, _, *ends, _ = env.step(
                    rows[-1][1] + np.random.default_rng(len(rows)).normal(0, 0.5, 2)
                )
                over = any(ends)
    states, actions = map(np.array, zip(*rows, strict=True))
    options = {
        "env": NAME,
        "steps": 600,
        "eval_episodes": 4,
        "config": {"hidden": (64, 64), "actor_lr": 0.01},
    }
    skilled, idle = (
        offbench.Dataset.from_arrays(states, actions * gain, name=name)
        for gain, name in ((1, "skilled"), (0, "idle"))
    )
    (first,), (second,) = (offbench.train("bc", skilled, out=out, **options) for out in ("a", "b"))
    offbench.train("bc", idle, out="a", **options)
    assert first.read_evaluations() == second.read_evaluations()
    assert offbench.report("a").set_index("dataset")["score_mean"].to_dict() == {"idle": 0, "skilled": 100}
    assert "100.0 (n=1, % success)" in cli("report a").stdout
    assert offbench.evaluate(first.path)["score_mean"] == 100


def test_a_manipulation_task_repeats_for_a_seed():
    with offbench.make_env("cube-single-play-singletask-v0") as env:
        steps = [np.r_[env.reset(seed=seed)[0], env.step(np.ones(5))[0]].tolist() for seed in (1, 2, 1)]
    assert steps[0] == steps[2] != steps[1]


def test_a_missing_extra_gets_the_install_command(cli, monkeypatch):
    task.cache_clear()
    monkeypatch.setitem(sys.modules, "ogbench", None)
    assert "pip install '.[ogbench]'" in cli("train bc", NAME, status=2).stderr


@pytest.mark.parametrize("name", [NAME, "hopper-medium-v2"])
def test_evaluations_leave_no_descriptor_file_or_memory_behind(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    short = replace(find_task(name), time_limit=2)
    data = offbench.Dataset.from_arrays(np.zeros((2, short.observation_dim)), np.zeros((2, short.action_dim)))
    (run,) = offbench.train("bc", data.with_task(short), steps=1, eval_episodes=1, config={"hidden": 4})

    def held_after(count):
        for _ in range(count):
            offbench.evaluate(run.path)
        gc.collect()
        return psutil.Process().num_fds(), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = held_after(3), held_after(20)
    tracemalloc.stop()
    assert after[0] <= before[0]
    assert after[1] - before[1] < 100_000
    assert list(Path(tempfile.tempdir).glob("*.xml")) == []
