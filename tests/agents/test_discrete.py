"""iql, cql and awac on discrete actions: their losses by hand, their effects, and their export."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import offbench
from offbench.agents import CQL
from offbench.errors import InputError
from offbench.replay.rows import Batch
from tests.agents.test_losses import ZeroNoise
from tests.samples import build_agent, make_constant

NAMES = ("iql", "cql", "awac")
BATCH = Batch(
    obs=torch.zeros(1, 2, 1),
    action=torch.tensor([[[1.0, 0.0], [0.0, 1.0]]]),
    reward=torch.tensor([[1.0, 2.0]]),
    next_obs=torch.zeros(1, 2, 1),
    terminated=torch.tensor([[False, True]]),
    discount=torch.tensor([[0.9, 0.0]]),
)
ODDS = [0.0, math.log(3)]
"""The second choice has a chance of three in four."""


def agent_with(name, critics, targets, **changes):
    agent = build_agent(name, [0], 1, 2, discrete=True, **changes)
    make_constant(agent.critics, *critics)
    make_constant(agent.critics.target, *targets)
    return agent


def logged(agent):
    return {name: values[0].tolist() for name, values in agent.update(BATCH, ZeroNoise(), 0).items()}


def test_cql_values_the_online_critics_choice_by_the_target():
    found = logged(agent_with("cql", [ODDS], [[10.0, 5.0]], min_q_weight=2.0))
    gaps = [math.log(4), math.log(4 / 3)]
    assert found["gap"] == pytest.approx(gaps)
    errors = [(0 - 1 - 0.9 * 5) ** 2, (math.log(3) - 2) ** 2]
    assert found["critic_loss"] == pytest.approx(np.add(errors, 2 * np.array(gaps)))


def test_iql():
    agent = agent_with("iql", [[0.0, 0.0], [1.0, 1.0]], [[3.0, 0.0], [2.0, 4.0]], beta=0.5)
    make_constant(agent.value, 1.0)
    make_constant(agent.actor, ODDS)
    found = logged(agent)
    assert found["value_loss"] == pytest.approx([0.7, 0.3])
    assert found["critic_loss"] == pytest.approx([(1.9**2 + 0.9**2) / 2, (4 + 1) / 2])
    assert found["actor_loss"] == pytest.approx(
        [math.exp(0.5) * math.log(4), math.exp(-0.5) * math.log(4 / 3)]
    )


def test_awac_takes_exact_expectations():
    agent = agent_with("awac", [[4.0, 0.0]] * 2, [[8.0, 4.0], [4.0, 8.0]], temperature=2.0, critic_lr=1e-12)
    make_constant(agent.actor, ODDS)
    found = logged(agent)
    assert found["critic_loss"] == pytest.approx([2 * (4 - 1 - 0.9 * 5) ** 2, 2 * 2**2])
    assert found["actor_loss"] == pytest.approx(
        [math.exp(1.5) * math.log(4), math.exp(-0.5) * math.log(4 / 3)]
    )


def doses(rows=600):
    """Dose 5 pays where the state is positive, and dose 3 elsewhere. The usual dose, 4, never does."""
    rng = np.random.default_rng(0)
    states, given = rng.choice([-1.0, 1.0], (rows, 1)), rng.choice([3, 4, 5], rows, p=[0.25, 0.5, 0.25])
    rewards = 1.0 * (given == 4 + states[:, 0])
    return offbench.Dataset.from_arrays(states, given, rewards, terminals=np.ones(rows), discrete=True)


def train(name, data, steps=150, **changes):
    config = {"hidden": (16,), "batch_size": 64, "critic_lr": 0.02, "tau": 0.2} | changes
    config |= {} if name == "cql" else {"actor_lr": 0.02}
    return offbench.train(name, data, steps=steps, config=config)[0]


@pytest.mark.parametrize(
    ("name", "cloning"),
    [("iql", {"beta": 0}), ("awac", {"temperature": 1e6}), ("cql", {"min_q_weight": 1e3})],
)
def test_it_beats_the_logs_usual_choice_by_its_ids_and_exports(name, cloning):
    data, states = doses(), np.array([[-1.0], [1.0]])
    run, cloned = train(name, data), train(name, data, **cloning)
    assert run.record.experiment.agent == name
    assert offbench.load_policy(run.path)(states).tolist() == [3, 5]
    assert offbench.load_policy(cloned.path)(states).tolist() == [4, 4]
    offbench.export(run.path, "policy.onnx")
    assert offbench.load_policy("policy.onnx")(states).tolist() == [3, 5]
    found = offbench.estimate(
        data, ["policy.onnx", cloned.path], config={"updates": 100, "lr": 0.02, "hidden": (16,)}
    )
    assert found.policies["estimate"].tolist() == pytest.approx([1, 0], abs=0.3)


def test_cqls_penalty_keeps_it_from_a_choice_that_the_log_never_made():
    data = doses()
    data = data.select(np.flatnonzero(data.actions[:, 0] != 4))
    data, states = replace(data, rewards=data.rewards - 5), np.array([[-1.0], [1.0]])
    choices = [offbench.load_policy(train("cql", data, min_q_weight=w).path)(states) for w in (1, 0)]
    assert [each.tolist() for each in choices] == [[3, 5], [4, 4]]


@pytest.mark.parametrize("name", NAMES)
def test_it_fine_tunes_in_a_stack_and_reruns(name):
    offbench.save_dataset(offbench.collect("CartPole-v1", "random", 100, progress=False), "data.hdf5")
    options = {"steps": 4, "online_steps": 6, "eval_episodes": 1, "config": {"hidden": (8,), "batch_size": 8}}
    first, _ = offbench.train(name, "data.hdf5", seeds=[0, 1], out="a", **options)
    again, _ = offbench.train(name, "data.hdf5", seeds=[0, 2], out="b", **options)
    assert first.status == "done"
    assert (first.path / "policy.safetensors").read_bytes() == (
        again.path / "policy.safetensors"
    ).read_bytes()
    assert offbench.rerun(first.path, out="c")[0].matches


def test_a_variant_of_cql_is_refused_since_its_changes_would_be_lost():
    class Mine(CQL):
        def conservative_loss(self, gap):
            return 0 * gap

    for agent in (Mine, "cal_ql"):
        with pytest.raises(InputError, match="needs continuous actions"):
            offbench.train(agent, doses(), steps=1)
    with pytest.raises(InputError, match="lagrange"):
        offbench.train("cql", doses(), steps=1, config={"lagrange": True})


def test_a_buffer_gives_one_hot_actions_and_refuses_other_ids():
    buffer = offbench.ReplayBuffer.from_dataset(data := doses(), normalize=True)
    assert (3 + buffer.all().action.argmax(1)).tolist() == data.actions[:, 0].tolist()
    part = buffer.split(0.1)[1]
    part.add([0.0], 5, 1.0, [0.0], False)
    assert part.all().action[-1].tolist() == [0, 0, 1]
    with pytest.raises(InputError, match="Give 3 to 5"):
        part.add([0.0], 0, 1.0, [0.0], False)
