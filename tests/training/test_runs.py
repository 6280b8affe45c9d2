import json
import subprocess
import sys
from dataclasses import dataclass, replace

import gymnasium
import numpy as np
import pytest
import torch

import offbench
from offbench import InputError
from offbench.agents import IQL, IQLConfig
from offbench.agents.bc import BC
from offbench.agents.sac import SAC
from offbench.agents.td3_bc import TD3BC
from offbench.dynamics import cache
from offbench.nets.tensor_files import load_tensors
from offbench.seeding import keyed_generator
from tests.samples import ForkEnv, dataset, independent_rows, pendulum, tiny

FORK_DATA = independent_rows(np.zeros((9, 1)), np.full((9, 1), -1.0), np.zeros(9), np.zeros((9, 1)))


def train(agent="bc", data=None, **options):
    defaults = {"steps": 10, "eval_episodes": 2, "config": tiny(agent)}
    return offbench.train(agent, pendulum() if data is None else data, **defaults | options)


def batches_seen(monkeypatch, agent_class):
    seen, update = [], agent_class.update
    monkeypatch.setattr(
        agent_class, "update", lambda self, batch, *rest: seen.append(batch) or update(self, batch, *rest)
    )
    return seen


def test_a_short_run_does_exactly_its_steps_and_a_final_evaluation():
    (run,) = train("td3_bc", steps=51, eval_every=5000)
    state, _ = load_tensors(run.path / "checkpoint-51.safetensors", dict)
    assert (state["agent.critics.adam.count"], state["agent.actor.adam.count"]) == (51, 25)
    assert [(each.step, each.length) for each in run.read_evaluations()] == [(51, 200)] * 2
    assert run.read_metrics()[-1]["step"] == 51
    record = json.loads((run.path / "run.json").read_text())
    assert (record["status"], record["resumed_from"], record["experiment"]["config"]["alpha"]) == (
        "done",
        [],
        2.5,
    )
    assert record["experiment"]["dataset"]["fingerprint"] == pendulum().fingerprint
    assert record["peak_memory_mb"] > 0


@pytest.mark.parametrize("agent", ["td3_bc", "mopo"])
def test_evaluating_more_often_changes_nothing(agent):
    (rarely,), (often,) = train(agent), train(agent, eval_every=3)
    assert (rarely.path / "policy.safetensors").read_bytes() == (
        often.path / "policy.safetensors"
    ).read_bytes()
    assert often.read_evaluations()[-2:] == rarely.read_evaluations()
    assert [each.step for each in often.read_evaluations()[::2]] == [3, 6, 9, 10]


@pytest.mark.parametrize("agent", ["bc", "dt"])
def test_a_loaded_policy_earns_the_logged_returns_by_hand_and_through_evaluate(agent):
    # dt reads its rewards, and must have forgotten the first evaluation by the second.
    config = tiny(agent) | ({"return_scale": 1.0} if agent == "dt" else {})
    run = train(agent, seeds=[4, 5], eval_every=5, config=config)[1]
    logged = [each.total_reward for each in run.read_evaluations()][-2:]
    assert offbench.evaluate(run.path, 3)["returns"][:2] == pytest.approx(logged, rel=1e-4)
    policy, total, reward = offbench.load_policy(run.path), 0, None
    with offbench.make_env("Pendulum-v1") as env:
        observation, _ = env.reset(seed=int(keyed_generator(5, "evaluation starts", 1).integers(2**31)))
        for _ in range(200):
            observation, reward, *_ = env.step(policy(observation, reward))
            total += reward
    assert total == pytest.approx(logged[1], rel=1e-4)


def test_a_policy_file_alone_acts_the_same_in_a_new_process(tmp_path):
    (run,) = train()
    (tmp_path / "moved.safetensors").write_bytes((run.path / "policy.safetensors").read_bytes())
    code = "import offbench; print(offbench.load_policy('moved.safetensors')([1, 0, 5]).tolist())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert json.loads(printed) == offbench.load_policy(run.path)([1, 0, 5]).tolist()
    assert isinstance(offbench.load_policy(run.path)(torch.zeros(4, 3)), torch.Tensor)


def test_rows_with_no_successor_teach_bc_but_no_value(monkeypatch):
    data = dataset([[1, 2], [3, 4]], terminal=[1], stored_next=False)
    for agent, agent_class, rewards in (("bc", BC, {1, 2, 3, 4}), ("td3_bc", TD3BC, {1, 3, 4})):
        seen = batches_seen(monkeypatch, agent_class)
        train(agent, data, config=tiny(agent, unit_free=False))
        assert set(torch.cat([batch.reward for batch in seen]).flatten().tolist()) == rewards


def test_held_out_episodes_reach_neither_batches_nor_the_normalizer(monkeypatch):
    seen = batches_seen(monkeypatch, BC)
    data = dataset([[number] * 3 for number in range(10)])
    runs = train(data=data, seeds=[0, 1], holdout=0.3)
    assert runs[0].record.holdout_episodes != runs[1].record.holdout_episodes
    for slot, run in enumerate(runs):
        kept = set(range(10)) - set(run.record.holdout_episodes)
        assert len(kept) == 7
        assert {reward for batch in seen for reward in batch.reward[slot].tolist()} == kept
        tensors, _ = load_tensors(run.path / "policy.safetensors", dict)
        assert tensors["scaling.obs_mean"][0] == pytest.approx(np.mean(list(kept)))
        held = np.isin(data.episode, run.record.holdout_episodes)
        error = (offbench.load_policy(run.path)(data.observations[held]) - data.actions[held]) / 0.1
        assert run.read_metrics()[-1]["holdout_action_error"] == pytest.approx((error**2).mean(), rel=1e-4)


def test_the_dynamics_see_no_held_out_episode_and_are_shared_between_penalties(monkeypatch, caplog):
    fitted, fit = [], cache.fit_ensemble
    monkeypatch.setattr(cache, "fit_ensemble", lambda data, *rest: fitted.append(data) or fit(data, *rest))
    caplog.set_level("INFO", "offbench")
    runs = [train("mopo", holdout=0.2, config=tiny("mopo", penalty=weight))[0] for weight in (0, 100)]
    assert len(fitted) == 1
    assert set(fitted[0].episode) == set(range(10)) - set(runs[0].record.holdout_episodes)
    assert len(runs[0].record.dynamics["holdout_errors"]) == 4
    assert runs[0].record.last_metrics["rollout_length"] == 2
    assert runs[1].record.last_metrics["critic_loss"] > 100 * runs[0].record.last_metrics["critic_loss"]
    assert "held-out error by member" in caplog.text
    assert "rollout length 2" in caplog.text


@pytest.mark.parametrize(("ratio", "real"), [(0.29, 29), (0, 0)])
def test_training_batches_have_the_exact_share_of_real_rows(monkeypatch, ratio, real):
    seen = batches_seen(monkeypatch, SAC)
    train("mopo", config=tiny("mopo", batch_size=100, real_ratio=ratio, standardize_rewards=False))
    assert {int(np.isin(batch.reward, pendulum().rewards).sum()) for batch in seen} == {real}


def test_a_nan_loss_fails_its_seed_alone(monkeypatch, cli):
    update = BC.update

    def poisoned(self, batch, *rest):
        return update(
            self, replace(batch, action=batch.action * torch.tensor([1, torch.nan]).view(2, 1, 1)), *rest
        )

    monkeypatch.setattr(BC, "update", poisoned)
    offbench.save_dataset(pendulum(), "data.hdf5")
    result = cli("train bc data.hdf5 --steps 10 --seeds 0,1 --eval-episodes 1", status=1)
    assert "Seed 1 failed. actor_loss was nan" in result.stderr
    assert "(n=1, 1 failed)" in cli("report").stdout
    failed = result.stdout.splitlines()[1].split()[0]
    assert "it is failed" in cli("evaluate", failed, status=2).stderr


@pytest.mark.parametrize("reward", [lambda: np.nan, lambda: 1 / 0], ids=["nan", "raises"])
@pytest.mark.filterwarnings("ignore:.*NaN")
def test_a_broken_environment_fails_the_run(monkeypatch, reward):
    monkeypatch.setattr(ForkEnv, "step", lambda self, action: (self._observe(), reward(), True, False, {}))
    (run,) = train(data=FORK_DATA, env="Fork-v0")
    assert run.status == "failed"
    assert "evaluation" in run.record.error


def test_success_is_logged_where_the_environment_reports_it():
    (run,) = train(data=FORK_DATA, env="Fork-v0", action_bounds=(-1, -0.5))
    assert (run.path / "evaluations.csv").read_text().splitlines()[:2] == [
        "step,episode,return,length,success",
        "10,0,20.0,20,1",
    ]


def test_a_stored_task_with_no_simulator_still_trains(caplog):
    (run,) = train(data=pendulum().with_task(replace(pendulum().task, env_id="Elsewhere-v0")))
    assert (run.status, run.read_evaluations()) == ("done", [])
    assert "no score" in caplog.text
    assert np.isnan(offbench.report().loc[0, "score_mean"])


def test_an_environment_that_might_never_end_is_refused(monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry, "Fork-v0", replace(gymnasium.spec("Fork-v0"), max_episode_steps=None)
    )
    with pytest.raises(InputError, match="no time limit"):
        train(data=FORK_DATA, env="Fork-v0")


def test_jobs_give_the_bytes_of_the_same_stacks_in_one_process(caplog):
    caplog.set_level("INFO", "offbench")
    apart = train(seeds=[0, 1, 2], jobs=2, out="apart")
    assert caplog.text.count("Step 10 of 10") == 2
    for ours, theirs in zip(apart, train(seeds=[0, 1, 2], stack=2), strict=True):
        assert (ours.record.stack, ours.record.engine) == (theirs.record.stack, theirs.record.engine)
        assert (ours.path / "policy.safetensors").read_bytes() == (
            theirs.path / "policy.safetensors"
        ).read_bytes()


def test_jobs_train_a_variant_whose_classes_no_other_process_can_import():
    @dataclass(frozen=True)
    class Config(IQLConfig):
        scale: float = 2.0

    class Scaled(IQL):
        defaults = Config(hidden=(4,))

    runs = offbench.train(Scaled, pendulum(), steps=2, eval_episodes=0, seeds=[0, 1], jobs=2)
    assert [(run.status, run.record.stack) for run in runs] == [("done", (0,)), ("done", (1,))]


def test_jobs_share_the_threads_out(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 5)
    asked = []
    monkeypatch.setattr(
        "offbench.training.launch.processes.run_in_processes", lambda calls, *sizes: asked.append(sizes[:2])
    )
    with pytest.raises(InputError, match=r"run\.json"):  # Nothing was trained.
        train(seeds=[0, 1], jobs=8)
    assert asked == [(2, 2)]
