import numpy as np
import pytest
import torch
from scipy import stats

import offbench
from offbench import Dataset, InputError
from offbench.catalog.d4rl.loading import ENTRIES, cached_path
from offbench.catalog.lookup import find_task
from offbench.tasks.environments import check_playable
from offbench.tasks.mazes import walls
from offbench.tasks.termination import RULES
from tests.samples import write_hdf5, zeros
from tests.tasks.oracle import ANT_MAZES, DOOR, FAITHFUL, POINT_MAZES, ROBOTS, goal_of, recording, step_errors


@pytest.mark.parametrize("name", FAITHFUL)
def test_one_step_from_every_recorded_state(public_data, name):
    assert step_errors(public_data, name).max() < 1e-5


def test_door_matches_on_all_but_its_known_rows(public_data):
    errors = step_errors(public_data, DOOR)
    assert (errors.max(1) > 1e-5).sum() <= 15  # 5 on the pinned MuJoCo.
    assert np.median(errors, 0).max() < 1e-9


@pytest.mark.parametrize("name", [*FAITHFUL, DOOR])
def test_resets_and_goals_are_distributed_as_recorded(public_data, name):
    rows, draws = recording(public_data, name), []
    with offbench.make_env(name) as env:
        assert env.spec.max_episode_steps == rows["max_episode_steps"]
        env.reset(seed=0)
        for _ in range(400):
            start = env.reset()[0]
            draws.append(start if name in ROBOTS else np.r_[start, goal_of(env.unwrapped, name)])
    recorded = (
        rows["reset_observation"] if name in ROBOTS else np.c_[rows["reset_observation"], rows["reset_goal"]]
    )
    # About 400 columns are compared in all, so chance alone passes this 99% of the time.
    assert stats.ks_2samp(np.round(draws, 6), recorded.round(6), method="asymp").pvalue.min() > 2.5e-5


@pytest.mark.parametrize("name", [*ROBOTS, *POINT_MAZES, "pen-human-v1", DOOR])
def test_the_rollout_rule_gives_the_recorded_terminations(public_data, name):
    rows = recording(public_data, name)
    assert (
        RULES[find_task(name).termination](torch.tensor(rows["next_observation"])).tolist()
        == rows["done"].tolist()
    )


@pytest.mark.parametrize("name", ANT_MAZES)
def test_antmaze_rollouts_end_at_the_mean_goal_and_not_on_a_fall(public_data, name):
    states = np.zeros((3, 29))
    states[:, :2] = recording(public_data, name)["reset_goal"].mean(0) + np.array(
        [[0.3, 0], [0, 0.7], [-5, -5]]
    )
    assert RULES[find_task(name).termination](states).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("robot", "mean", "deviation"), [("Hopper", 3782, 3), ("Walker2d", 5527, 81), ("HalfCheetah", 4211, 89)]
)
def test_the_public_experts_return_what_they_do_in_d4rl(public_data, robot, mean, deviation):
    stored = {
        key.removeprefix("GaussianPolicy/"): value
        for key, value in np.load(public_data / f"experts/cs285_expert_{robot}.npz").items()
    }
    center = stored["obsnorm/Standardizer/mean_1_D"][0]
    scale = np.sqrt((stored["obsnorm/Standardizer/meansq_1_D"][0] - center**2).clip(min=0)) + 1e-6
    paths = ("hidden/FeedforwardNet/layer_0", "hidden/FeedforwardNet/layer_2", "out")
    *hidden, last = [
        (stored[f"{path}/AffineLayer/W"], stored[f"{path}/AffineLayer/b"].ravel()) for path in paths
    ]
    returns = np.zeros(30)
    with offbench.make_env(f"{robot.lower()}-medium-v2") as env:
        for seed in range(30):
            observation, over = env.reset(seed=seed)[0], False
            while not over:
                x = (observation - center) / scale
                for weight, bias in hidden:
                    x = np.tanh(x @ weight + bias)
                observation, reward, terminated, truncated, _ = env.step(x @ last[0] + last[1])
                returns[seed], over = returns[seed] + reward, terminated or truncated
    print(f"{robot}: {returns.mean():.0f} ± {returns.std(ddof=1):.0f}")
    assert abs(returns.mean() - mean) < 2 * np.sqrt((returns.var(ddof=1) + deviation**2) / 30)


def test_every_name_has_an_environment_that_fits_or_says_why_not():
    tasks = {entry.task.env_id: entry.task for entry in ENTRIES.values()}
    for task in tasks.values():
        if "kitchen" in task.env_id or "antmaze-eval" in task.env_id:
            with pytest.raises(InputError, match="--legacy"):
                check_playable(task)
        else:
            check_playable(task)


@pytest.mark.parametrize(
    "name", ["ant-medium-v2", "antmaze-umaze-v2", "antmaze-umaze-v0", "maze2d-large-v1", "hammer-human-v1"]
)
def test_a_seed_repeats_an_episode_and_its_goal_whatever_came_before(name):
    with offbench.make_env(name) as env:

        def play(seed):
            start = env.reset(seed=seed)[0]
            steps = [env.step(np.full(env.action_space.shape, 3.0))[0] for _ in range(5)]
            return np.concatenate([start, *steps, getattr(env.unwrapped, "goal", [])]).tolist()

        assert play(1) != play(2)
        assert play(1) == play(1)


@pytest.mark.parametrize(("name", "moves"), [("antmaze-umaze-v2", True), ("antmaze-umaze-v0", False)])
def test_only_v2_redraws_its_goal_each_episode(name, moves):
    with offbench.make_env(name) as env:
        env.reset(seed=0)
        goal = env.unwrapped.goal.tolist()
        env.reset()
        assert (env.unwrapped.goal.tolist() != goal) == moves


@pytest.mark.parametrize("hand", ["Hammer", "Relocate"])
def test_the_unrecorded_hands_differ_from_gymnasium_robotics_in_the_reach_term_alone(hand):
    with offbench.make_env(f"{hand.lower()}-expert-v1") as wrapped:
        env = wrapped.unwrapped
        env.reset(seed=0)
        for lift in (0, 0.3):
            env.model.body("Object").pos[2] += lift
            observation, theirs, *_ = type(env).__bases__[1].step(env, np.zeros(env.action_space.shape))
            reach = np.linalg.norm(env.site("S_grasp") - env.data.body("Object").xpos)
            assert env.reward(observation, theirs) == pytest.approx(theirs - 0.2 * reach)


@pytest.mark.parametrize(
    ("name", "note", "entry"),
    [("kitchen-mixed-v0", "no score", "unavailable (n=1)"), (DOOR, "approximate", "(n=1, approximate)")],
)
def test_a_missing_or_inexact_environment_trains_and_says_so(cli, name, note, entry):
    task = find_task(name)
    write_hdf5(cached_path(name), zeros(task.observation_dim, task.action_dim))
    assert note in cli(f"train bc {name} --steps 1 --eval-episodes 1").stderr
    assert entry in cli("report").stdout


def test_an_agent_trained_on_generated_maze_data_reaches_the_goal():
    """Each episode heads for one of the seven cells, so only the rewards tell which is the goal."""
    path = np.array([(1, 1), (1, 2), (1, 3), (2, 3), (3, 3), (3, 2), (3, 1)])
    assert not walls("umaze")[tuple(path.T)].any()
    rng, rows = np.random.default_rng(0), []
    with offbench.make_env("maze2d-umaze-v1") as env:
        for episode in range(140):
            state, target = env.reset(seed=episode)[0], episode % len(path)
            for _ in range(300):
                here = np.linalg.norm(path - 0.2 - state[:2], axis=1).argmin()
                waypoint = path[here + np.sign(target - here)] - 0.2
                action = (3 * (waypoint - state[:2]) - state[2:] + rng.normal(0, 0.5, 2)).clip(-1, 1)
                following, reward, *_ = env.step(action)
                rows.append((state, action, reward, following))
                state = following
    states, actions, rewards, followers = map(np.array, zip(*rows, strict=True))
    data = Dataset.from_arrays(states, actions, rewards, next_observations=followers, time_limit=300)
    best = offbench.distill(data, "best", ratio=1 / 7, env="maze2d-umaze-v1")
    (run,) = offbench.train(
        "bc", best, steps=1500, eval_episodes=30, config={"hidden": (64, 64), "actor_lr": 3e-3}
    )
    print(
        "score:",
        offbench.report().loc[0, "score_mean"],
        "data:",
        offbench.load_dataset(data, "maze2d-umaze-v1").mean_score,
    )
    assert offbench.report().loc[0, "score_mean"] > 50
    assert np.mean([episode.total_reward > 0 for episode in run.read_evaluations()]) >= 0.9
    assert run.record.simulator.keys() == {"gymnasium", "mujoco"}
