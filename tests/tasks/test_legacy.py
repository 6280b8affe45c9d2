"""The old gym. D4RL's own environments run only where mujoco-py is installed: see docs/environments.md."""

import importlib.util
import json
import sys

import numpy as np
import pytest

import offbench
from offbench import InputError
from offbench.catalog.lookup import find_task
from tests.samples import independent_rows, write_hdf5, zeros

gym = pytest.importorskip("gym")
needs_mujoco_py = pytest.mark.skipif(not importlib.util.find_spec("mujoco_py"), reason="needs mujoco-py")


class OldEnv(gym.Env):
    """Starts from the global generator, and ends when told to."""

    observation_space = gym.spaces.Dict({"at": gym.spaces.Box(0, 1, (1,))})
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        return {"at": np.random.rand(1)}  # noqa: NPY002

    def step(self, action):
        return self.reset(), 1.0, action == 1, {}


class OldFork(gym.Env):
    """Gymnasium's Fork-v0 by name, with other rewards."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self):
        return np.zeros(1, np.float32)

    def step(self, action):
        return self.reset(), 7.0, False, {}


gym.register("Fork-v0", entry_point=OldFork, max_episode_steps=3)
gym.register("Old-v0", entry_point=OldEnv, max_episode_steps=3)


def test_a_time_limit_is_a_truncation_and_an_ending_is_a_termination():
    with offbench.make_env("legacy/Old-v0") as env:
        env.reset(seed=0)
        assert [env.step(0)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]
        env.reset()
        assert env.step(1)[2:4] == (True, False)
    task = find_task("legacy/Old-v0")
    assert (task.time_limit, task.discrete, task.observation_layout) == (3, True, (("at", 1),))


def test_a_seed_repeats_the_global_generator_and_leaves_the_callers_alone():
    before = np.random.get_bit_generator().state["state"]["key"].copy()
    with offbench.make_env("legacy/Old-v0") as env:
        draws = [[env.reset(seed=seed)[0]["at"][0], env.step(0)[0]["at"][0]] for seed in (1, 2, 1)]
    assert draws[0] == draws[2] != draws[1]
    assert (np.random.get_bit_generator().state["state"]["key"] == before).all()


def test_the_flag_evaluates_in_the_old_gym_and_reports_keep_it_apart(cli):
    write_hdf5("data.hdf5", zeros(1, 1))
    line = "train bc data.hdf5 --env Fork-v0 --steps 2 --eval-episodes 2"
    new, old = (cli(line, *flag).stdout.split()[0] for flag in ([], ["--legacy"]))
    table = offbench.report()
    assert (table["env"].tolist(), table["seeds"].tolist()) == (["Fork-v0", "legacy/Fork-v0"], [1, 1])
    for played in (cli("evaluate --json --legacy --env Fork-v0", new), cli("evaluate --json", old)):
        facts = json.loads(played.stdout)
        assert facts["return_mean"] == table.loc[1, "return_mean"] == 21
        assert facts["simulator"]["gym"] == gym.__version__
    assert "none of D4RL's own" in cli("evaluate --legacy", new, status=2).stderr


def test_without_gym_it_says_what_to_install_before_training(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gym", None)
    data = independent_rows(np.zeros((4, 11)), np.zeros((4, 3)), np.zeros(4), np.zeros((4, 11)))
    with pytest.raises(InputError, match="pip install 'gym"):
        offbench.train("bc", data, env="hopper-medium-v2", legacy=True)
    assert not (tmp_path / "results").exists()


@needs_mujoco_py
@pytest.mark.parametrize(
    "name",
    [
        "ant-medium-v2",
        "walker2d-medium-v0",
        "antmaze-umaze-v2",
        "antmaze-eval-umaze-v0",
        "maze2d-large-v1",
        "pen-human-v1",
    ],
)
def test_d4rls_own_environments_fit_their_tasks_and_repeat(name):
    if name.startswith("pen"):
        pytest.importorskip("mjrl")
    task = find_task(f"legacy/{name}")
    with offbench.make_env(f"legacy/{name}") as env:
        assert env.observation_space.shape == (task.observation_dim,)
        starts = [
            env.reset(seed=seed)[0].tolist() + env.step(np.ones(task.action_dim))[0].tolist()
            for seed in (1, 2, 1)
        ]
    assert starts[0] == pytest.approx(starts[2], abs=1e-6)
    assert starts[0] != pytest.approx(starts[1], abs=1e-6)


@needs_mujoco_py
@pytest.mark.parametrize("maze", ["open-v0", "eval-umaze-v1", "eval-medium-dense-v1", "eval-large-v1"])
def test_the_unrecorded_mazes_match_d4rls_own(maze):
    with offbench.make_env(f"legacy/maze2d-{maze}") as theirs, offbench.make_env(f"maze2d-{maze}") as ours:
        rng = np.random.default_rng(0)
        for seed in range(30):
            state = theirs.reset(seed=seed)[0]
            ours.reset()
            ours.unwrapped.set_state(state[:2], state[2:])
            for action in rng.uniform(-1, 1, (3, 2)).repeat(40, 0):
                found, expected = (np.r_[env.step(action)[:2]] for env in (ours, theirs))
                assert found == pytest.approx(expected, abs=1e-5)


@needs_mujoco_py
def test_one_trained_policy_scores_the_same_on_both_hoppers(public_data):
    demonstrations = public_data / "demos/cs285_Hopper-v4.npz"
    (run,) = offbench.train("bc", demonstrations, env="hopper-medium-v2", steps=3000, eval_episodes=0)
    ours, theirs = (offbench.evaluate(run.path, 30, legacy=legacy) for legacy in (False, True))
    print(
        *(f"{each['env']}: {each['return_mean']:.1f} ± {each['return_std']:.1f}" for each in (ours, theirs))
    )
    assert ours["return_mean"] > 500
    assert (
        abs(ours["return_mean"] - theirs["return_mean"])
        <= 2 * np.hypot(ours["return_std"], theirs["return_std"]) / 30**0.5
    )
