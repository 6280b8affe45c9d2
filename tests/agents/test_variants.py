"""Shipped agents with a loss or a network of the user's own, starting from those in the docs."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import offbench
from offbench import agents
from offbench.agents import EDAC, IQL, MOPO, TD3BC
from offbench.agents.base import Setup
from offbench.agents.registry import AGENTS, find_agent
from offbench.agents.variants import check_variant
from offbench.engine import engine
from offbench.engine.compiling import compile_ticks
from offbench.nets.noise import Stream
from offbench.parts import MLP, Agent, AgentConfig, Critics, DeterministicActor, mean_per_seed
from offbench.settings import changed
from tests.agents.test_networks import (
    GOALS,
    NOISY,
    Residual,
    actions,
    agent_with,
    batch_for,
    networks,
    trained,
)
from tests.samples import ROOT, pendulum, tiny

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/variants.md").read_text(), re.DOTALL)


def from_the_docs(name):
    defined = {"__name__": __name__}
    exec(re.sub(r"(?m)^offbench\.train.*", "", "\n".join(EXAMPLES)), defined)
    return defined[name]


def test_the_examples_are_short():
    assert max(len(example.splitlines()) for example in EXAMPLES) <= 25


@pytest.mark.parametrize(
    ("agent", "changes"),
    [
        (from_the_docs("GumbelIQL"), NOISY),
        ("td3_bc", {"network": from_the_docs("Residual"), "network_for": "critics", "actor_period": 1}),
        ("edac", {"network": Residual, "critics": 2}),
    ],
)
def test_variants_run_stacked_and_compiled_as_they_do_eagerly(agent, changes, monkeypatch):
    monkeypatch.setattr(engine, "compile_ticks", partial(compile_ticks, backend="aot_eager"))
    options = {"steps": 4, "seeds": [0, 1, 2], "eval_episodes": 0, "device": "cpu"}
    eager, compiled = (
        offbench.train(agent, pendulum(), engine=mode, out=mode, config=tiny("bc", **changes), **options)[1]
        for mode in ("eager", "compiled")
    )
    assert (compiled.status, compiled.record.engine["mode"]) == ("done", "compiled")
    assert list(compiled.record.stack) == [0, 1, 2]
    for ours, theirs in zip(compiled.read_metrics(), eager.read_metrics(), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", AGENTS)
def test_a_shipped_class_is_its_name_and_its_config_class_has_its_defaults(name):
    kind, settings = AGENTS[name], type(AGENTS[name].defaults)
    assert (getattr(agents, kind.__name__), getattr(agents, settings.__name__)) == (kind, settings)
    assert settings() == kind.defaults
    assert find_agent(kind) == find_agent(f"offbench.agents:{kind.__name__}") == find_agent(name)
    assert find_agent(kind).lineage == find_agent(type("Mine", (kind,), {})).lineage == (name,)


def test_a_shipped_class_finds_the_run_of_its_name():
    by_name, by_class = (offbench.train(each, pendulum(), steps=1, eval_episodes=0) for each in ("iql", IQL))
    assert by_name[0].path == by_class[0].path


def test_the_lineage_of_two_parents_has_the_nearest_first():
    class Both(MOPO, EDAC):
        defaults = type("Settings", (agents.MOPOConfig, agents.EDACConfig), {})()

    assert find_agent(Both).lineage == ("mopo", "edac")


def losses_of(kind):
    return [name for name in dir(kind) if name.endswith("_loss")]


def rehearse(kind, **changes):
    small = {"hidden": (8, 8), "batch_size": 9, "timesteps": 7, "value_floor": -99}
    small |= {} if kind.traits().takes_chunks else {"action_samples": 2}
    check_variant(kind, changed(kind.defaults, small | changes), Setup(5, 4, (0,), 10, layout=GOALS))


@pytest.mark.parametrize("name", AGENTS)
def test_each_loss_is_logged_and_can_be_overridden_alone(name, monkeypatch, caplog):
    def state(agent):
        logged = agent.update(batch_for(agent), Stream(agent.setup.seeds, "updates").at(0), 0)
        return logged, torch.cat([tensor.flatten() for tensor in agent.state_dict().values()])

    kind = AGENTS[name]
    logged, usual = state(agent_with(name, lagrange=True))
    assert set(losses_of(kind)) - set(logged) <= {"cloning_loss"}
    for loss in losses_of(kind):
        reverse = {loss: lambda *arguments, loss=loss: -getattr(kind, loss)(*arguments)}
        monkeypatch.setitem(AGENTS, name, type("Mine", (kind,), reverse))
        assert not torch.equal(state(agent_with(name, lagrange=True))[1], usual), loss
    rehearse(AGENTS[name], lagrange=True)
    assert "no optimizer" not in caplog.text


def value_loss(function):
    return type("Mine", (IQL,), {"value_loss": function})


class Counts(IQL):
    count = 0

    def value_loss(self, batch, q, v):
        self.count += 1
        return self.count * (q - v).square()


class OwnNetworks(TD3BC):
    def networks(self, noise):
        sizes = (noise, *self.setup.dims, self.config.hidden)
        return DeterministicActor(*sizes), Critics(*sizes)


class Unseeded(OwnNetworks):
    def networks(self, noise):
        actor, critics = super().networks(noise)
        nn.init.normal_(actor.weights()[0])
        return actor, critics


class Unstacked(OwnNetworks):
    def networks(self, noise):
        self.encoder = nn.Linear(5, 5)
        return super().networks(noise)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (value_loss(lambda self, u: u), r"Write `def value_loss\(self, batch, q, v\)`"),
        (value_loss(lambda self, batch, q, v: (q - v).square().mean()), "returns one number, where"),
        (value_loss(lambda self, batch, q, v: (q - v).square().mean(0)), r"returns \[9\], where"),
        (value_loss(lambda self, batch, q, v: None), "returns a NoneType"),
        (value_loss(lambda self, batch, q, v: q[..., None] - v), r"value_loss raised .* q \[3, 9\]"),
        (value_loss(lambda self, batch, q, v: (q - v.detach()).square()), "no detach"),
        (value_loss(lambda self, batch, q, v: (q - v).square() / q.abs().mean()), "bare mean"),
        (value_loss(lambda self, batch, q, v: (q - v - q.abs().max()).exp()), "bare mean"),
        (value_loss(lambda self, batch, q, v: (q + torch.randn_like(q) - v).square()), "update_noise"),
        (Counts, "counters in buffers"),
        (Unseeded, "other first weights"),
        (Unstacked, "shares encoder.weight"),
        (type("Mine", (IQL,), {"valeu_loss": lambda self, batch, q, v: v}), "Did you mean 'value_loss'"),
        (type("Mine", (TD3BC,), {"critic_loss": lambda self, batch, q, target: q}), r"returns \[3, 2, 9\]"),
    ],
)
def test_a_mistake_in_a_loss_says_what_to_mend(kind, message):
    with pytest.raises(offbench.InputError, match=message):
        rehearse(kind)


class Undecorated(agents.IQLConfig):
    discount: float = 0.5


@dataclass(frozen=True)
class Untyped(agents.IQLConfig):
    discount = 0.5


@pytest.mark.parametrize(
    ("parent", "members", "message"),
    [
        (IQL, {"defaults": Undecorated()}, "discount is still 0.99"),
        (IQL, {"defaults": Untyped()}, "discount is still 0.99"),
        (IQL, {"expectile": 0.9}, r"replace\(IQL.defaults, expectile="),
        (MOPO, {"penalty": lambda self, mean, std: std}, r"replace\(MOPO.rollouts, penalty="),
        (TD3BC, {"td_target": lambda self, batch, noise: batch.reward}, "Nothing calls.*next_value"),
        (IQL, {"networks": lambda self, noise: None}, "Nothing calls Mine.networks"),
    ],
)
def test_a_subclass_that_would_train_as_its_parent_is_refused(parent, members, message):
    with pytest.raises(offbench.InputError, match=message):
        rehearse(type("Mine", (parent,), members))


def test_beside_an_override_only_what_it_never_mentions_gets_a_note(caplog):
    class Mine(IQL):
        beta = 2

        def value_loss(self, batch, q, v):
            return sum(self.beta * self.huber_loss(each - v) for each in (q, batch.reward))

        def huber_loss(self, error):
            return error.abs()

    rehearse(Mine)
    assert not caplog.text
    rehearse(type("Misspelt", (Mine,), {"critics_loss": IQL.critic_loss}))
    assert "Did you mean 'critic_loss'" in caplog.text


def test_an_agent_of_ones_own_with_a_lost_default_only_gets_a_note(caplog):
    rehearse(type("Mine", (Agent,), {"defaults": Untyped()}))
    assert "discount is still 0.99" in caplog.text


def test_a_weight_with_no_optimizer_gets_a_note(caplog):
    class Scaled(TD3BC):
        def __init__(self, config, setup):
            super().__init__(config, setup)
            self.scale = nn.Parameter(torch.ones(len(setup.seeds), 1))

        def actor_loss(self, batch, action, q):
            return self.scale * super().actor_loss(batch, action, q)

    rehearse(Scaled)
    assert "no optimizer for scale" in caplog.text


def test_a_variant_that_acts_with_its_critics_must_save_them():
    class Greedy(IQL):
        def act(self, obs, noise):
            action = self.actor(obs)
            is_better = self.q_value(obs, action + 0.5) > self.q_value(obs, action - 0.5)
            return (action + is_better.unsqueeze(-1) - 0.5).clamp(-1, 1)

    class Saved(Greedy):
        def acting_weights(self):
            return self.state_dict()

    rehearse(type("Halved", (IQL,), {"act": lambda self, obs, noise: self.actor(obs) / 2}))
    with pytest.raises(offbench.InputError, match="def acting_weights"):
        rehearse(Greedy)
    config = tiny("bc", network=Residual, network_for="critics")
    (run,) = offbench.train(Saved, pendulum(), steps=2, eval_episodes=1, config=config)
    again = offbench.evaluate(run.path, agent=Saved, network=Residual)["return_mean"]
    assert again == pytest.approx(run.read_evaluations()[0].total_reward)


def test_the_remedies_work():
    def loss(self, batch, q, v):
        return (q + self.update_noise.normal_like(q) - v).square() / mean_per_seed(q.abs())

    class Styled(TD3BC):
        def networks(self, noise):
            return self.make_actor(DeterministicActor, noise), self.make_critics(noise, members=3)

    assert rehearse(value_loss(loss), weight_decay=1e-9, actor_dropout=0) is None
    assert rehearse(Styled, activation="gelu", layer_norm=True, dropout=0.1) is None


@pytest.mark.parametrize("changes", [{"activation": "gelu"}, {"dropout": 0.1}, {"network": Residual}])
def test_a_subclass_with_its_own_networks_refuses_the_settings_that_miss_them(changes):
    rehearse(OwnNetworks, weight_decay=0.1, observation_noise=0.1)
    with pytest.raises(offbench.InputError, match=f"{next(iter(changes))} has no effect on OwnNetworks"):
        rehearse(OwnNetworks, **changes)


def test_a_loss_that_these_settings_never_call_gets_a_note(caplog):
    rehearse(type("Mine", (MOPO,), {"temperature_loss": lambda self, log_prob: log_prob}), temperature=0.2)
    assert "never calls its temperature_loss" in caplog.text


def test_a_setting_that_only_the_replaced_loss_read_gets_a_note(caplog):
    rehearse(value_loss(lambda *arguments: 2 * IQL.value_loss(*arguments)), expectile=0.9)
    rehearse(from_the_docs("GumbelIQL"), beta=1, temperature=3)
    assert not caplog.text
    rehearse(from_the_docs("GumbelIQL"), expectile=0.9)
    assert "expectile seems to have no effect on GumbelIQL" in caplog.text


@pytest.mark.parametrize(
    ("agent", "changes"),
    [
        (value_loss(lambda self, batch, q, v: (q - v - v.mean()).square()), {}),
        ("bc", {"network": "MixesSeeds"}),
    ],
)
def test_train_refuses_a_mistake_before_it_makes_a_folder(agent, changes, tmp_path):
    config = tiny("bc") | {key: f"{__name__}:{name}" for key, name in changes.items()}
    with pytest.raises(offbench.InputError, match="bare mean"):
        offbench.train(agent, pendulum(), steps=2, config=config, out="runs")
    assert not list(tmp_path.glob("runs/*"))


def test_a_policy_needs_its_network_again_unless_only_the_critics_had_it():
    whole, critics = (
        offbench.train("td3_bc", pendulum(), steps=2, eval_episodes=1, config=config)[0]
        for config in (tiny("bc", network=Residual, network_for=which) for which in ("all", "critics"))
    )
    with pytest.raises(offbench.InputError, match="a file cannot name code"):
        offbench.load_policy(whole.path)
    scores = [offbench.evaluate(whole.path, network=Residual), offbench.evaluate(critics.path)]
    reported = sorted(offbench.report()["return_mean"])
    assert sorted(score["return_mean"] for score in scores) == pytest.approx(reported)


def test_a_subclass_needs_its_parents_settings():
    with pytest.raises(offbench.InputError, match="Derive its own from IQLConfig"):
        find_agent(type("Mine", (IQL,), {"defaults": AgentConfig()}))


def ending_with(last=lambda x: x, **attributes):
    class Mine(nn.Linear):
        def __init__(self, inputs, outputs, hidden):
            super().__init__(inputs, outputs)
            for name, make in attributes.items():
                setattr(self, name, make(outputs))

        def forward(self, x):
            return getattr(self, "layer", last)(super().forward(x))

    return Mine


class MixesSeeds(MLP):
    def forward(self, x):
        return super().forward(x - x.mean())


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda inputs, outputs: nn.Linear(inputs, outputs), r"must take \(inputs, outputs, hidden\)"),
        (lambda inputs, outputs, hidden: nn.Tanh(), "has no weights"),
        (lambda inputs, outputs, hidden: nn.Linear(3, outputs), r"cannot run.* here is \[7, 5\]"),
        (ending_with(torch.squeeze), r"returns \[7\], where \[7, 1\] is needed"),
        (ending_with(lambda x: x + torch.randn_like(x)), "torch's generator"),
        (ending_with(lambda x: x - x.mean()), "mixes the rows"),
        (ending_with(lambda x: x if x[0, 0] < 1e9 else -x), "no branch on a tensor"),
        (ending_with(layer=nn.BatchNorm1d), "nn.LayerNorm"),
        (ending_with(spare=nn.LayerNorm), "never uses its weight `spare.weight`"),
        (ending_with(scale=torch.randn), "keeps `scale` out of its state"),
        (lambda noise, inputs: None, r"must take \(noise, widths, members\)"),
        (lambda noise, widths, members: MLP(noise, widths), r"\[seed, member, row, inputs\]"),
        (MixesSeeds, "bare mean"),
    ],
)
def test_a_mistake_in_a_network_says_what_to_mend(network, message):
    with pytest.raises(offbench.InputError, match=message):
        rehearse(TD3BC, network=network)


def test_each_seed_and_member_of_a_plain_network_is_its_own_ordinary_module():
    before = torch.get_rng_state()
    critics, batch = agent_with("td3", network=Residual).critics, batch_for(agent_with("td3"))
    assert torch.equal(torch.get_rng_state(), before)
    assert len(critics.mlp.own.first.weight.flatten(0, 1).unique(dim=0)) == 6
    alone = Residual(9, 1, (8, 8)).eval()
    alone.load_state_dict({name: tensor[2, 1] for name, tensor in critics.mlp.own.state_dict().items()})
    q = critics(batch.obs, batch.action)
    torch.testing.assert_close(q[2, 1], alone(torch.cat([batch.obs, batch.action], -1)[2])[:, 0])
    torch.testing.assert_close(critics.first(batch.obs, batch.action), q[:, 0])


def test_frozen_weights_and_random_buffers_stay_fixed_and_are_in_the_policy():
    class Fourier(nn.Linear):
        def __init__(self, inputs, outputs, hidden):
            super().__init__(6, outputs)
            self.register_buffer("frequency", torch.randn(inputs, 6), persistent=False)
            self.phase = nn.Parameter(torch.randn(6), requires_grad=False)

        def forward(self, x):
            return super().forward((x @ self.frequency + self.phase).sin())

    first, last = trained("td3", 0, network=Fourier), trained("td3", network=Fourier, weight_decay=1)
    assert torch.equal(first.actor.mlp.own.phase, last.actor.mlp.own.phase)
    with torch.device("meta"):
        loaded = TD3BC(replace(TD3BC.defaults, network=Fourier), last.setup)
    loaded.load_acting_weights(last.acting_weights())
    assert torch.equal(actions(loaded), actions(last))


@pytest.mark.parametrize(
    ("which", "replaced"),
    [("all", ["actor", "critics", "value"]), ("actor", ["actor"]), ("critics", ["critics", "value"])],
)
def test_a_network_can_replace_the_actor_or_the_critics_alone(which, replaced):
    agent = agent_with("iql", network=Residual, network_for=which)
    assert [role for role, each in networks(agent).items() if not isinstance(each.mlp, MLP)] == replaced


def test_a_subclass_keeps_a_setting_that_its_parent_would_not_read():
    class Capped(IQL):
        def value_loss(self, batch, q, v):
            return (q - v).square().clamp(max=self.config.max_weight)

    def folders(agent):
        options = {"steps": 2, "eval_episodes": 0}
        configs = ({"hidden": [8], "beta": 0, "max_weight": weight} for weight in (1, 2))
        return {offbench.train(agent, data, config=config, **options)[0].path for config in configs}

    rows = np.random.default_rng(0).normal(size=(40, 4))
    data = offbench.Dataset.from_arrays(rows[:, :2], rows[:, 2:3], rows[:, 3], time_limit=10)
    assert len(folders("iql")) == 1
    assert len(folders(Capped)) == 2
