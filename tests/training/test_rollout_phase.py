"""Rollouts as settings of the phase, whatever the agent."""

import numpy as np
import pytest
import torch

import offbench
from offbench.agents import BC
from offbench.dynamics.ensemble import EnsembleDynamics
from offbench.nets.noise import Stream
from offbench.nets.values import Critics
from tests.samples import independent_rows, learner_for, make_constant, pendulum, run_config, tiny

OBS = np.linspace(0, 1, 50).reshape(-1, 1)
DATA = independent_rows(OBS, 2 * OBS - 1, np.full(50, -2.0), OBS)


def drifting_model(config):
    """Both members pay 1. One adds 1 to a state s, and the other 1 + s / 1000."""
    model = EnsembleDynamics(config, 1, 1, [0]).requires_grad_(False)
    first, last = model.mlp.layers
    for weight in model.mlp.parameters():
        weight.zero_()
    first.weight[:, :, 0], first.bias[:], last.weight[:, 1, 0, 0] = 1, 100, 1e-3
    last.bias[0, :, 0] = torch.tensor([[1, 1, -60, -60], [0.9, 1, -60, -60]])
    model.min_log_variance.fill_(-100)
    model.state_low.fill_(-50)
    model.state_high.fill_(50)
    return model


def drifting_learner(agent, steps, config):
    config = {
        "hidden": (4,),
        "normalize": False,
        "unit_free": False,
        "rollout_every": 1,
        "rollouts": 20,
    } | config
    config["dynamics"] = {"hidden": (1,), "members": 2, "elites": 2}
    run = run_config(agent, DATA, steps=steps, config=config)
    return learner_for(run, drifting_model(run.settings.rollouts.dynamics))


def batches(agent, steps=1, **config):
    """A batch after each step."""
    learner = drifting_learner(agent, steps, config)
    return [learner.phases[0].sample(Stream([0], "test").at(0))[0] for _ in learner.run(0, [1])]


@pytest.mark.parametrize("agent", ["bc", "td3_bc", "iql", "rebrac", "fql"])
def test_any_agent_gets_its_share_of_imagined_rows(agent):
    (batch,) = batches(agent, real_ratio=0.29, batch_size=100)
    assert batch.reward[0].tolist() == pytest.approx([-2] * 29 + [1] * 71)


def test_morel_halts_where_the_members_disagree_more_than_on_the_data():
    (batch,) = batches("morel", real_ratio=0)
    unknown = batch.obs[..., 0] > 1
    assert 0 < unknown.sum() < unknown.numel()
    assert torch.equal(batch.terminated, unknown)
    # Going on at -2 for ever is worth -200, and a halt costs 200 more.
    assert batch.reward[unknown].unique().tolist() == pytest.approx([-400])
    assert batch.obs.max() < 2.01
    (free,) = batches("morel", real_ratio=0, halt=False)
    assert not free.terminated.any()
    assert free.obs.max() > 4


def test_a_halt_that_does_not_end_stays_where_it_is_at_less_than_the_lowest_reward():
    (batch,) = batches("morel", real_ratio=0, halt_ends=False)
    unknown = batch.obs[..., 0] > 1
    assert unknown.any()
    assert not batch.terminated.any()
    assert torch.equal(batch.next_obs[unknown], batch.obs[unknown])
    assert batch.reward[unknown].unique().tolist() == [-4]
    assert not run_config("morel", DATA).settings.rollouts.halt_ends
    assert run_config("morel", DATA, config={"halt_reward": -9}).settings.rollouts.halt_ends


@pytest.mark.parametrize(
    ("config", "value", "off_data", "sign"),
    [
        ({"horizon": 1}, 0, 0, None),
        ({"horizon": 1}, 70, 0, "value imagined rows at 70"),
        ({"horizon": 3}, 0, 1, "earn 1 a step, where the data earns -2"),
        ({"horizon": 3, "penalty": 1e5, "penalty_kind": "discrepancy"}, 0, 1, None),
    ],
)
def test_the_signs_of_an_exploited_model(config, value, off_data, sign):
    learner = drifting_learner("mopo", 1, {"penalty": 0, "rollouts": 200} | config)
    make_constant(learner.agent.critics, value, value)
    next(learner.run(0, [1]))
    metrics = {name: values.item() for name, values in learner.state.metrics.items()}
    assert metrics["rollouts_off_data"] == pytest.approx(off_data, abs=0.15)
    assert (metrics["imagined_reward"], metrics["real_reward"]) == pytest.approx((1, -2), abs=1e-3)
    assert (metrics["imagined_value"], metrics["real_value"]) == pytest.approx((value, value))
    assert not learner.warnings(0, 0, metrics)
    warnings = list(learner.warnings(0, 1, metrics).values())
    assert [sign in each for each in warnings] == [True] * bool(sign)


def test_a_run_warns_once_and_keeps_the_warning(monkeypatch, caplog):
    monkeypatch.setattr("offbench.training.phases.exploitation._highest_value", lambda *_: -1e9)
    (run,) = offbench.train("mopo", pendulum(), steps=10, eval_episodes=0, config=tiny("mopo"))
    (note,) = (note for note in run.record.notes if "exploiting" in note)
    assert "At step 2," in note
    assert "Raise penalty" in note
    assert caplog.text.count("exploiting") == 1


def test_critics_on_features_of_their_own_are_not_asked():
    class OnFeatures(BC):
        def __init__(self, config, setup):
            super().__init__(config, setup)
            self.critics = Critics(Stream(setup.seeds, "features").at(0), 7, setup.action_dim, (4,))

    (run,) = offbench.train(OnFeatures, DATA, steps=2, config=tiny("bc", real_ratio=0.5))
    assert "imagined_reward" in run.record.last_metrics
    assert "imagined_value" not in run.record.last_metrics


def test_the_horizon_follows_its_schedule_and_old_rounds_are_dropped():
    rounds = batches("mopo", steps=3, real_ratio=0, horizon="3..1@0..2", rounds_kept=1, penalty=0)
    assert [round(batch.obs.max().item()) for batch in rounds] == [3, 2, 1]


def test_n_steps_follow_a_rollout():
    (batch,) = batches("td3_bc", real_ratio=0, horizon=2, n_step=5, discount=0.5)
    assert set(batch.reward.flatten().tolist()) == {1, 1.5}
    assert torch.equal((batch.next_obs - batch.obs).round()[..., 0], 2 * batch.reward - 1)


def test_mobile_is_given_each_elites_next_states_on_the_scale_of_its_batch():
    (batch,) = batches("mobile", normalize=True, model_draws=3)
    assert batch.imagined_next_obs.shape == (1, 2, 3, 256, 1)
    assert batch.is_real[0].tolist() == [True] * 12 + [False] * 244
    assert (batch.imagined_next_obs - batch.next_obs)[..., 12:, :].abs().max() < 0.03


@pytest.mark.parametrize(("shift", "floor"), [(0, -200), (3, 0)])
def test_mobiles_floor_follows_the_rewards(shift, floor):
    run = run_config("mobile", DATA, config={"reward_shift": shift})
    assert run.experiment.config["value_floor"] == pytest.approx(floor)


def test_runs_with_and_without_rollouts_are_told_apart():
    for config in (tiny("iql"), tiny("iql", real_ratio=0.5)):
        (run,) = offbench.train("iql", pendulum(), steps=3, eval_episodes=1, config=config)
    assert run.record.last_metrics["rollout_length"] == 2
    assert offbench.report()["agent"].tolist() == ["iql (real_ratio=0.5)", "iql (real_ratio=1.0)"]


@pytest.mark.parametrize(
    ("agent", "config", "message"),
    [
        ("iql", {"horizon": 3}, "horizon has no effect without .* a real_ratio below 1"),
        ("dt", {"real_ratio": 0.5}, "Unknown dt setting"),
        ("combo", {"real_ratio": 0}, "0 of a batch's 256"),
        ("combo", {"real_ratio": 1, "push_down": "imagined"}, "256 of a batch's 256"),
        ("dt", {"hidden": (8, 16)}, "the same one"),
        ("iql", {"normalize_rewards": True}, "same return"),
    ],
)
def test_settings_that_cannot_work_are_refused(agent, config, message):
    with pytest.raises(offbench.InputError, match=message):
        offbench.train(agent, DATA, steps=1, config=config)
