"""Replayed steps and policies give the eager bytes, and a user's code is never replayed."""

import itertools
import logging

import pytest
import torch
from safetensors.torch import load_file

import offbench
from offbench.agents.bc import BC
from offbench.agents.registry import AGENTS
from offbench.engine import replaying
from offbench.engine.engine import Engine
from offbench.policies.module import PolicyModule
from offbench.policies.runner import STEPS_BEFORE_REPLAY, ModuleRunner
from tests.engine.own_agents import Noisy
from tests.samples import pendulum, tiny

CALLS = []


@pytest.fixture(autouse=True)
def from_the_first_step(monkeypatch, caplog):
    monkeypatch.setattr("offbench.engine.choice.CPU_REPLAYS_FROM_STEPS", 0)
    caplog.set_level(logging.INFO, "offbench")


def train(agent, engine="auto", **settings):
    options = {"steps": 9, "seeds": [0, 1], "eval_episodes": 0, "progress": False}
    return offbench.train(agent, pendulum(), engine=engine, out=engine, config=settings, **options)[1]


@pytest.mark.parametrize("agent", [name for name, kind in AGENTS.items() if kind.default_steps])
def test_a_replayed_run_has_the_eager_bytes(agent, caplog, monkeypatch, tmp_path):
    eager, recordings, record = train(agent, "eager", **tiny(agent)), [], replaying.recorded
    monkeypatch.setenv("OFFBENCH_CACHE", str(tmp_path / "no fitted dynamics"))
    monkeypatch.setattr(replaying, "recorded", lambda tick: recordings.append(tick) or record(tick))
    replayed = train(agent, **tiny(agent))
    assert recordings
    assert "not replayed" not in caplog.text
    assert (replayed.path / "metrics.csv").read_text() == (eager.path / "metrics.csv").read_text()
    (checkpoint,) = eager.path.glob("checkpoint*.safetensors")
    expected, found = load_file(checkpoint), load_file(replayed.path / checkpoint.name)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("read", [int, torch.Tensor.tolist], ids=["refused", "found by the check"])
def test_a_step_that_depends_on_its_python_stays_eager(read, caplog):
    total = torch.zeros(1)
    engine = Engine(torch.device("cpu"), replayed=True)
    engine.prepare(lambda number, tick: {"total": total.add_(read(number))}, [total])(0, 10)
    assert total.item() == 55
    assert "not replayed" in caplog.text


class Counting(BC):
    def update(self, batch, noise, tick):
        CALLS.append(tick)
        return super().update(batch, noise, tick)


def counting_penalty(mean, std):
    CALLS.append(0)
    return std.mean((1, 3))


def test_the_python_of_a_users_agent_or_penalty_runs_at_every_step():
    for agent, settings in ((Counting, {}), ("mopo", tiny("mopo", penalty_kind=counting_penalty))):
        counts = []
        for engine in ("eager", "auto"):
            CALLS.clear()
            train(agent, engine, **settings)
            counts.append(len(CALLS))
        assert counts[0] == counts[1] > 0


@pytest.mark.parametrize(("agent", "is_replayed"), [("td3_bc", True), ("ifql", True), ("dt", False)])
def test_a_policy_acts_the_same_once_a_replay_takes_over(agent, is_replayed, monkeypatch):
    module = offbench.load_policy(train(agent, **tiny(agent)).path).module
    observations = torch.randn(300, 1, 4, 3, generator=torch.Generator().manual_seed(0))
    obs, reward, plain = torch.zeros(1, 4, 3), torch.zeros(1, 4), ModuleRunner(module)
    expected = [plain(each, reward) for each in observations]
    calls, forward = itertools.count(), PolicyModule.forward
    monkeypatch.setattr(PolicyModule, "forward", lambda *given: (next(calls), forward(*given))[1])
    actions = ModuleRunner(module).actions(obs, reward)
    for each, action in zip(observations, expected, strict=True):
        obs.copy_(each)
        assert torch.equal(next(actions), action)
    assert next(calls) == (STEPS_BEFORE_REPLAY + 2 if is_replayed else 300)


def test_a_plain_or_hooked_policy_is_not_replayed():
    hooked, plain = (offbench.load_policy(train(agent).path, agent=agent).module for agent in (BC, Noisy))
    assert hooked.is_replayable
    hooked.agent.actor.register_forward_hook(lambda *_: None)
    assert not hooked.is_replayable
    assert not plain.is_replayable
