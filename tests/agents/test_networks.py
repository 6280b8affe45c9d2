"""The network settings, on every shipped agent."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import count

import pytest
import torch
from torch import nn

import offbench
from offbench.agents import IQL
from offbench.agents.base import Setup
from offbench.agents.made_up import made_up_input
from offbench.agents.registry import AGENTS
from offbench.nets.dropout import drop
from offbench.nets.noise import Stream
from offbench.parts import AgentConfig
from offbench.settings import changed
from tests.agents.test_own_agents import Plain, Stacked
from tests.samples import brief, build_agent, pendulum, random_batch

GOALS = (("achieved_goal", 1), ("desired_goal", 1), ("observation", 3))
NOISY = {"dropout": 0.3, "observation_noise": 0.2}


class Residual(nn.Module):
    def __init__(self, inputs, outputs, hidden):
        super().__init__()
        width = hidden[0]
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Dropout(0.2))

    def forward(self, x):
        x = self.first(x)
        return self.last(x + self.block(x))


def agent_with(name, **changes):
    kind = AGENTS[name]
    small = {"hidden": (8, 8), "timesteps": 7, "context": 3, "critics": 3, "action_samples": 2}
    small |= {"action_samples": None, "n_step": 3} if name == "qc" else {}
    config = changed(kind.defaults, small | {"value_floor": -99} | changes)
    return kind(config, Setup(5, 4, (0, 1, 2) if kind.stacks else (0,), 10, layout=GOALS))


def batch_for(agent):
    batch = random_batch(agent.setup.seeds)
    batch = replace(
        batch,
        return_to_go=batch.reward,
        is_real=~batch.terminated,
        valid=torch.ones_like(batch.terminated),
        timestep=batch.terminated.long(),
        true_obs=batch.obs,
        true_next_obs=batch.next_obs,
        imagined_next_obs=batch.next_obs[:, None, None].expand(-1, 2, 2, -1, -1),
        goal=batch.next_obs,
        value_goal=-batch.next_obs,
    )
    if agent.traits().takes_chunks:
        chunk, valid = (torch.stack([each] * agent.config.n_step, 2) for each in (batch.action, batch.valid))
        return replace(batch, action_chunk=chunk, valid=valid)
    return batch.map(lambda tensor: torch.stack([tensor] * 3, 2)) if agent.has_memory else batch


def trained(name, updates=5, **changes):
    agent = agent_with(name, **changes)
    for number in range(updates):
        agent.update(batch_for(agent), Stream(agent.setup.seeds, "updates").at(number), 0)
    return agent


def actions(agent):
    noise = Stream(agent.setup.seeds, "acting").at(0)
    return agent.act_with_memory(made_up_input(agent, noise, 7), noise, {})[0]


@cache
def usual_actions(name):
    return actions(trained(name))


@pytest.mark.parametrize("name", AGENTS)
def test_each_setting_changes_the_policy_that_every_agent_learns(name):
    settings = {
        "activation": "tanh",
        "layer_norm": not AGENTS[name].defaults.layer_norm,
        "weight_decay": 10,
        "network": Residual,
    }
    assert torch.equal(actions(trained(name)), usual_actions(name))
    for key, value in (settings | NOISY).items():
        assert (actions(trained(name, **{key: value})) != usual_actions(name)).flatten(1).any(1).all(), key


@pytest.mark.parametrize("name", AGENTS)
def test_noise_never_reaches_acting(name):
    noisy, quiet = trained(name, 1, **NOISY), agent_with(name, dropout=0)
    quiet.load_state_dict(noisy.state_dict())
    assert torch.equal(actions(noisy), actions(quiet))


def networks(agent):
    return {name: part for name, part in agent.named_children() if hasattr(part, "mlp")}


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "dt"])
def test_the_activation_and_the_decay_reach_every_network_and_the_norm_only_those_of_values(name):
    agent = agent_with(name, activation="gelu", weight_decay=0.5, layer_norm=True)
    for role, network in networks(agent).items():
        assert (network.mlp.activation, network.adam.weight_decay) == (nn.functional.gelu, 0.5)
        assert bool(network.mlp.norms) == (role in ("critics", "value") or not hasattr(agent, "critics"))
    assert not hasattr(agent, "temperature") or agent.temperature.adam.weight_decay == 0


@pytest.mark.parametrize("changes", [{"dropout": 0.5}, {"network": Residual}])
def test_dropout_spares_target_networks_and_td_targets_and_leaves_the_agents_draws(changes):
    class Watching(IQL):
        def update(self, batch, noise, tick):
            def is_random(network):
                return not torch.equal(*(network(batch.obs, batch.action) for _ in range(2)))

            found = is_random(self.critics), is_random(self.critics.target)
            return *found, torch.no_grad()(is_random)(self.critics), noise.drawn

    agent = Watching(changed(IQL.defaults, {"hidden": 8} | changes), Setup(5, 4, (0, 1, 2), 10))
    assert agent.update(random_batch(), Stream([0, 1, 2], "updates").at(0), 0) == (True, False, False, 0)


def test_dropout_keeps_the_mean_and_differs_between_seeds():
    dropped = drop(torch.ones(2 * 3, 500, 20), 0.25, Stream([0, 1], "test").at(0))
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert len(dropped.unique(dim=0)) == 6


def test_observation_noise_has_its_deviation_and_touches_nothing_else():
    class Watching(IQL):
        def update(self, batch, noise, tick):
            return batch

    agent, batch = (
        Watching(replace(IQL.defaults, observation_noise=0.3), Setup(5, 4, (0,), 1)),
        random_batch([0], rows=2000),
    )
    seen = agent.update(batch, Stream([0], "updates").at(0), 0)
    added = torch.stack([(seen.obs - batch.obs).flatten(), (seen.next_obs - batch.next_obs).flatten()])
    torch.testing.assert_close(added.cov(), 0.09 * torch.eye(2), atol=0.004, rtol=0)
    assert seen.action is batch.action


def test_the_actor_can_have_a_dropout_of_its_own():
    def moved(**changes):
        usual, other = trained("iql"), trained("iql", **changes)
        return {
            role
            for role, network in networks(usual).items()
            if not torch.equal(network.weights()[-2], networks(other)[role].weights()[-2])
        }

    assert moved(actor_dropout=0.5) == {"actor"}
    agent = agent_with("iql", dropout=0.5, actor_dropout=0)
    assert (agent.actor_style.dropout, agent.critic_style.dropout) == (0, 0.5)


def test_iqls_actor_with_a_fixed_deviation_and_no_tanh():
    agent = trained("iql", fixed_std=True, tanh_mean=False)
    agent.actor.mlp.layers[-1].bias.data += 5
    assert not agent.actor.log_std.any()
    assert trained("iql").actor.log_std.all()
    assert (agent.actor.mean(random_batch().obs) > 2).all()
    assert (actions(agent) == 1).all()


@pytest.mark.parametrize(
    ("name", "changes"),
    [("iql", NOISY), ("reinforce", NOISY), ("edac", {"network": Residual}), ("dt", {"network": Residual})],
)
def test_a_seed_ends_the_same_beside_other_seeds_and_after_a_stop(name, changes, monkeypatch):
    options = brief(name, 32, **changes) | {"eval_episodes": 0, "checkpoint_every": 16}
    whole = offbench.train(name, seeds=[0, 1], out="whole", **options)[0]
    with monkeypatch.context() as patch:
        update, calls = AGENTS[name].update, count(1)

        def interrupted(*arguments):
            if next(calls) == (3 if name == "reinforce" else 25):
                raise KeyboardInterrupt
            return update(*arguments)

        patch.setattr(AGENTS[name], "update", interrupted)
        with pytest.raises(KeyboardInterrupt):
            offbench.train(name, seeds=[0, 2], out="cut", **options)
    resumed = offbench.train(name, seeds=[0, 2], out="cut", **options)[0]
    assert resumed.record.resumed_from == [16]
    assert len({(run.path / "policy.safetensors").read_bytes() for run in (whole, resumed)}) == 1


@pytest.mark.parametrize("agent", [Plain, Stacked])
@pytest.mark.parametrize("key", ["dropout", "activation", "weight_decay", "observation_noise", "network"])
def test_an_agent_that_would_ignore_a_setting_does_not_have_it(agent, key):
    with pytest.raises(offbench.InputError, match=f"Unknown .* setting '{key}'"):
        offbench.train(agent, pendulum(), steps=1, config={key: 0.1})


def test_a_users_own_fields_with_these_names_are_theirs_alone():
    @dataclass(frozen=True)
    class Settings(AgentConfig):
        dropout: float = 0.5
        weight_decay: float = 100.0
        activation: str = "my own"
        observation_noise: float = 1.0

    class Mine(Stacked):
        defaults = Settings(hidden=(8,))

    usual, mine = (
        offbench.train(agent, pendulum(), steps=3, eval_episodes=0)[0] for agent in (Stacked, Mine)
    )
    assert mine.record.experiment.config["dropout"] == 0.5
    assert mine.read_metrics() == usual.read_metrics()


def test_the_transformer_says_how_much_attention_it_holds():
    assert build_agent("dt", hidden=(8, 8), heads=4, context=5).attention_per_row == 2 * 4 * 15**2
