"""ifql and qc: their losses by hand, their effects, and the chunks that qc is given."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch

import offbench
from offbench.nets.noise import Stream
from tests.agents.test_effects import OBS, bandit, small
from tests.agents.test_losses import BATCH, ZeroNoise
from tests.samples import build_agent, dataset, learner_for, make_constant, run_config, tiny


def logged(agent, batch):
    return {name: values[0].tolist() for name, values in agent.update(batch, ZeroNoise(), 0).items()}


def test_ifqls_losses():
    agent = build_agent("ifql", [0], 1, 2)
    for network, outputs in ((agent.critics, (1.0, 3.0)), (agent.critics.target, (5.0, 4.0))):
        make_constant(network, *outputs)
    make_constant(agent.value, 2.0)
    make_constant(agent.actor, [0.5, 0.0])
    found = logged(agent, BATCH)
    assert found["value_loss"] == pytest.approx([0.9 * 4] * 2)
    assert found["critic_loss"] == pytest.approx([1.8**2 + 0.2**2, 2])
    assert found["flow_loss"] == pytest.approx([0.25 / 2, (2.25 + 0.25) / 2])


def test_ifql_picks_the_better_of_the_datas_two_modes_only_with_several_samples():
    agent = small("ifql", value_lr=3e-3)
    bandit(agent, 300, lambda noise: 0.6 * noise.normal(64, 1).sign(), lambda action: action[..., 0])
    shares = []
    for samples in (16, 1):
        agent.config = replace(agent.config, action_samples=samples)
        shares.append((agent.act(OBS, Stream([0], "acting").at(0)) > 0.3).float().mean())
    assert shares[0] > 0.95
    assert 0.25 < shares[1] < 0.75


def test_qcs_losses_leave_out_what_lies_past_an_end():
    """The rows are a whole chunk, one that a terminal cut short, and one that a timeout did."""
    agent = build_agent("qc", [0], 1, 1, n_step=2, alpha=10.0)
    for network, outputs in ((agent.critics, (1.0, 3.0)), (agent.critics.target, (6.0, 4.0))):
        make_constant(network, *outputs)
    make_constant(agent.velocity, [0.5, -0.5])
    make_constant(agent.actor, [0.0, 0.5])
    batch = replace(
        BATCH.map(lambda each: each[:, [0, 1, 0]]),
        action_chunk=torch.tensor([1.0, 0.0, 0.0, 9.0, -1.0, 9.0]).view(1, 3, 2, 1),
        valid=torch.tensor([[[True, True], [True, False], [True, False]]]),
    )
    found = logged(agent, batch)
    assert found["critic_loss"] == pytest.approx([(4.5**2 + 2.5**2) / 2, 1, 0])
    assert found["flow_loss"] == pytest.approx([0.25, 0.25 / 2, 2.25 / 2])
    assert found["actor_loss"] == pytest.approx([10 * (0.25 + 1) / 2 - 2] * 3)


def test_no_chunk_crosses_an_end_or_a_gap():
    data = dataset([[1, 2, 4, 8, 16], [32, 64]], terminal=[1]).select(np.array([0, 1, 2, 4, 5, 6]))
    config = {"n_step": 3, "discount": 0.5, "unit_free": False, "hidden": (4,), "batch_size": 200}
    learner = learner_for(run_config("qc", data, action_bounds=(-1, 1), steps=1, config=config))
    batch = learner.phases[0].sample(Stream([0], "test").at(0))[0].map(lambda each: each[0])
    columns = batch.obs, (10 * batch.action_chunk[..., 0]).round(), batch.valid.sum(1), batch.reward
    found = {tuple(row) for row in torch.column_stack([*columns, batch.discount]).tolist()}
    assert found == {
        (0, 0, 0, 1, 2, 3, 3, 0.125),
        (0, 1, 1, 2, 2, 2, 4, 0.25),
        (0, 2, 2, 2, 2, 1, 4, 0.5),
        (0, 4, 4, 4, 4, 1, 16, 0.5),
        (1, 0, 0, 1, 1, 2, 64, 0),
        (1, 1, 1, 1, 1, 1, 64, 0),
    }


@pytest.mark.parametrize("samples", [None, 4])
def test_a_chunk_keeps_the_habit_that_single_actions_lose(samples):
    """Each logged episode holds one action throughout, and no state shows which."""
    held = np.repeat(np.resize([-1.0, 1.0], 40), 6)[:, None]
    rows = {"terminals": 0 * held[:, 0], "timeouts": np.arange(240) % 6 == 5}
    data = offbench.Dataset.from_arrays(0 * held, held, 0 * held[:, 0], next_observations=0 * held, **rows)
    agreements = []
    for length in (2, 1):
        config = {"hidden": (32, 32), "batch_size": 64, "actor_lr": 3e-3, "flow_steps": 4, "n_step": length}
        config |= {"action_samples": samples} if samples else {}
        policy = offbench.load_policy(offbench.train("qc", data, steps=200, config=config)[0].path)
        first, second = (policy(np.zeros((200, 1))) for _ in range(2))
        agreements.append((first * second > 0).mean())
    assert agreements[0] > 0.9
    assert samples or agreements[1] < 0.7


def test_fine_tuning_plays_each_chunk_out_and_begins_anew_with_each_episode(monkeypatch):
    def chunk(agent, obs, noise):
        return torch.tensor([0.0, 0.1, 0.2]).expand(*obs.shape[:2], 3).clone()

    monkeypatch.setattr(offbench.agents.QC, "chunk", chunk)
    data = offbench.collect("Sum-v0", "random", 16, progress=False)
    learner = learner_for(run_config("qc", data, steps=1, online_steps=16, config=tiny("qc")))
    list(learner.run(0, []))
    played = learner.sources["environment"].ring.table[0, :, -3]
    limit = gymnasium.spec("Sum-v0").max_episode_steps
    assert played.tolist() == pytest.approx([step % limit % 3 / 10 for step in range(16)])


def test_a_subset_of_single_transitions_gets_a_note(caplog):
    data = dataset([np.ones(30)] * 2).select(np.arange(0, 60, 2))
    offbench.train("qc", data, steps=1, config=tiny("qc"))
    assert "Only 0.0% of the rows" in caplog.text
