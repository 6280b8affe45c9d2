import json
from itertools import count

import gymnasium
import numpy as np
import pytest
import torch

import offbench
from offbench.nets.noise import Stream
from offbench.tasks.simulators.toy import toy_id
from tests.samples import SumEnv, independent_rows, learner_for, pendulum, run_config, tiny

SMALL = {"hidden": (8,), "batch_size": 16}
NO_UPDATES = {"hidden": (4,), "updates_per_step": 0, "batch_size": 2000, "normalize": False}
# A row is known by its reward, which is above any that the environment pays.
OFFLINE = independent_rows(
    np.zeros((60, 1)), np.linspace(-1, 1, 60)[:, None], 10 + np.arange(60), np.zeros((60, 1))
)


def batch_after(agent, dataset=None, config=None, **options):
    run = run_config(
        agent,
        dataset,
        options.pop("env", None),
        config=NO_UPDATES | (config or {}),
        eval_episodes=0,
        **options,
    )
    learner = learner_for(run)
    list(learner.run(0, []))
    return learner.phases[-1].sample(Stream([0], "test").at(0))[0].map(lambda field: field[0])


@pytest.mark.parametrize("envs", [1, 3])
def test_successors_are_true_and_only_a_fall_is_terminal(envs):
    (run,) = offbench.train(
        "td3", env="Brink-v0", online_steps=120, config=SMALL | {"envs": envs, "random_steps": 90}
    )
    rows = offbench.load_replay(run.path)
    assert len(rows) == 120
    assert rows.next_observations == pytest.approx(rows.observations + rows.actions, abs=1e-6)
    assert np.array_equal(rows.terminated, rows.next_observations[:, 0] > 1)
    assert rows.terminated.any()
    assert rows.truncated[rows.timestep == 7].any()
    assert (rows.observations[rows.timestep == 0] == 0).all()


def test_n_steps_follow_one_environment_of_several():
    batch = batch_after("td3", env="Sum-v0", online_steps=60, config={"envs": 3, "n_step": 3, "discount": 1})
    torch.testing.assert_close(batch.next_obs[:, 0], batch.obs[:, 0] + batch.reward)
    assert (batch.reward != batch.action[:, 0]).float().mean() > 0.7


@pytest.mark.parametrize(("rate", "updates"), [(0.5, 18), ("0..4", 79)])
def test_updates_begin_after_the_warm_up_and_follow_their_rate(rate, updates):
    config = SMALL | {"updates_per_step": rate, "collect": 7}
    run = run_config("sac", None, "Sum-v0", online_steps=40, config=config)
    learner = learner_for(run)
    counts = {step: int(learner.agent.critics.adam.count) for step in learner.run(0, [1])}
    assert (run.experiment.config["random_steps"], counts[4], counts[40]) == (4, 0, updates)


@pytest.mark.parametrize("prioritized", [False, True])
@pytest.mark.parametrize(
    ("config", "kept", "share"),
    [
        ({}, range(60), 60 / 80),
        ({"offline_ratio": 0.25}, range(60), 0.25),
        ({"keep": "none"}, [], 0),
        ({"keep": "best", "keep_ratio": 0.1, "keep_min": 20}, range(40, 60), 0.5),
        ({"keep": "best", "keep_min": 0, "offline_ratio": 0.5, "capacity": 5}, range(57, 60), 0.5),
    ],
)
def test_which_offline_rows_stay_and_their_share(config, kept, share, prioritized):
    config = config | {"prioritized": prioritized, "standardize_rewards": False}
    batch = batch_after("td3_bc", OFFLINE, config, env="Sum-v0", steps=0, online_steps=20)
    offline = batch.reward[batch.reward >= 10]
    assert (offline.unique() - 10).tolist() == list(kept)
    assert len(offline) / 2000 == pytest.approx(share, abs=0.03)
    assert len(batch.reward.unique()) - len(kept) == config.get("capacity", 20)


def test_broken_episodes_are_not_ranked_for_keeping():
    scattered = offbench.distill(pendulum(), "random", ratio=0.5)
    with pytest.raises(offbench.InputError, match="whole episodes"):
        offbench.train("iql", scattered, steps=2, online_steps=2, config={"keep": "best"})


def test_the_pretrained_agent_is_the_teacher_of_the_kept_rows():
    config = {"keep": "policy", "keep_min": 6}
    actions = batch_after(
        "td3_bc", OFFLINE, config | {"offline_ratio": 1}, env="Sum-v0", steps=0, online_steps=2
    ).action
    assert len(actions.unique()) == 6
    assert actions.max() - actions.min() == pytest.approx(5 * 2 / 59, abs=1e-5)


def test_the_kept_rows_are_the_nearest_in_whatever_region_they_lie():
    far = np.arange(120)[:, None] >= 60
    data = independent_rows(far / 100, np.where(far, 1.0, 0.0), 10 + far[:, 0], far / 100)
    config = {"keep": "policy", "keep_min": 50, "offline_ratio": 1, "standardize_rewards": False}
    batch = batch_after("td3_bc", data, config, env="Sum-v0", steps=0, online_steps=2)
    assert batch.reward.unique().tolist() == [10]


def test_priorities_follow_the_errors():
    data = independent_rows(
        np.zeros((50, 1)), np.zeros((50, 1)), 9.0 * (np.arange(50) == 7), np.zeros((50, 1)), np.ones(50, bool)
    )
    config = {
        "hidden": (4,),
        "prioritized": True,
        "critic_lr": 1e-9,
        "priority_exponent": 1,
        "batch_size": 500,
    }
    learner = learner_for(run_config("td3_bc", data, steps=2, config=config))
    list(learner.run(0, []))
    batch, _ = learner.phases[0].sample(Stream([0], "test").at(0))
    assert (batch.reward > 0).float().mean() > 0.2
    assert batch.weight[batch.reward > 0].max() < 0.5 < batch.weight[batch.reward == 0].min()


def test_bpqls_critics_see_the_state_in_which_the_action_took_effect():
    batch = batch_after("bpql", env="Sum-v0", online_steps=80, observation_delay=1, action_delay=2)
    torch.testing.assert_close(batch.true_obs[:, 0], batch.obs.sum(1))
    torch.testing.assert_close(batch.true_next_obs[:, 0], batch.next_obs.sum(1))
    torch.testing.assert_close(batch.true_next_obs, batch.true_obs + batch.action)
    torch.testing.assert_close(batch.reward, batch.action[:, 0])


def test_with_no_delay_bpql_is_sac():
    runs = [offbench.train(name, env="Sum-v0", online_steps=30, config=SMALL)[0] for name in ("bpql", "sac")]
    for file in ("metrics.csv", "evaluations.csv"):
        assert (runs[0].path / file).read_text() == (runs[1].path / file).read_text()


@pytest.mark.parametrize(("ratio", "share"), [(4, 0.8), (0, 0)])
def test_hindsight_goals_come_from_later_in_the_episode_and_are_paid_for(ratio, share):
    options = {"env": toy_id(1), "online_steps": 30}
    plain, batch = (batch_after("her", config={"relabel_ratio": each}, **options) for each in (0, ratio))
    assert (batch.obs[:, 1] != plain.obs[:, 1]).float().mean().item() == pytest.approx(share, abs=0.03)
    assert torch.equal(batch.obs[:, 1], batch.next_obs[:, 1])
    assert torch.equal(batch.reward, ((batch.next_obs[:, 0] - batch.obs[:, 1]).abs() < 0.15).float() - 1)
    successor = dict(zip(plain.obs[:, 0].tolist(), plain.next_obs[:, 0].tolist(), strict=True))
    for (point, goal), own in zip(batch.obs[:, :2].tolist(), plain.obs[:, 1].tolist(), strict=True):
        assert goal in (own, *(point := successor.get(point) for _ in range(3)))


class Breaking(SumEnv):
    """The second one that is built breaks on its 26th step."""

    def __init__(self, built, fault):
        super().__init__()
        self.built, self.fault, self.steps = built, fault, 0

    def reset(self, **options):
        self.number = getattr(self, "number", None) or self.built()
        return super().reset(**options)

    def step(self, action):
        self.steps += 1
        return self.fault() if (self.number, self.steps) == (2, 26) else super().step(action)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda: 1 / 0, "raised ZeroDivisionError"), (lambda: ([np.nan], 0, False, False, {}), "not finite")],
)
def test_a_broken_environment_fails_its_run_alone_which_then_resumes(fault, message, monkeypatch):
    numbers = count(1)
    spec = gymnasium.envs.registration.EnvSpec(
        "Breaking-v0",
        lambda: Breaking(lambda: next(numbers), fault),
        max_episode_steps=8,
        disable_env_checker=True,
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    options = {
        "env": spec.id,
        "online_steps": 40,
        "seeds": [0, 1],
        "checkpoint_every": 10,
        "eval_episodes": 0,
        "config": SMALL,
    }
    healthy, broken = offbench.train("ddpg", **options)
    assert (healthy.status, broken.status) == ("done", "failed")
    assert message in broken.record.error
    assert len(offbench.load_replay(broken.path)) == 20
    resumed = offbench.train("ddpg", **options)[1]
    assert (resumed.status, resumed.record.resumed_from) == ("done", [20])
    assert offbench.load_replay(resumed.path).episode_lengths.tolist() == [8, 8, 4, 8, 8, 4]


def test_a_report_puts_fine_tuning_on_one_axis(cli):
    options = {"steps": 5, "online_steps": 15, "eval_every": 10, "eval_episodes": 1, "config": tiny("iql")}
    (run,) = offbench.train("iql", pendulum(), **options)
    assert [episode.step for episode in run.read_evaluations()] == [5, 10, 20]
    returns = [-1228.8 + 10.778 * score for score in (50, 20, 70)]
    run.write_evaluations(
        each._replace(total_reward=value) for each, value in zip(run.read_evaluations(), returns, strict=True)
    )
    (cell,) = json.loads(cli("report --format json").stdout)["cells"]
    assert [cell[f"{key}_mean"] for key in ("offline_score", "score", "worst_score_drop")] == pytest.approx(
        [50, 70, 30]
    )
    assert "70.0 (n=1, offline 50.0, worst drop 30.0)" in cli("report").stdout
    axes = offbench.plot_curves(offbench.learning_curves())
    assert axes.get_xlabel() == "updates, then environment steps"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sac", "--env"),
        ("sac --env Sum-v0 --steps 9", "--online-steps"),
        ("sac --env CartPole-v1", "Use reinforce"),
        ("sac --env Sum-v0 --set keep=best", "without a dataset"),
        ("sac --env Sum-v0 --online-steps 10 --set envs=3", "a multiple"),
        ("sac --env Sum-v0 --set normalize=true", "nothing to fit"),
        ("her --env Sum-v0", "achieved_goal"),
        ("reinforce --env Sum-v0 --set rescaler=none", "rescaler cannot be"),
        ("reinforce data.hdf5", "online alone"),
        ("bc data.hdf5 --online-steps 9", "cannot be fine-tuned"),
        ("iql data.hdf5 --online-steps 9", "no environment"),
        ("iql data.hdf5 --set envs=2", "without --online-steps"),
        ("iql data.hdf5 --action-delay 2", "no delay"),
        ("mopo data.hdf5 --env Sum-v0 --online-steps 9", "Use mbpo"),
        ("iql data.hdf5 --workers 2", "Use --jobs"),
    ],
)
def test_bad_input(cli, line, message):
    offbench.save_dataset(OFFLINE, "data.hdf5")
    assert message in cli(f"train {line}", status=2).stderr
