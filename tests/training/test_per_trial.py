"""Trials with different settings in one stack."""

import math
from dataclasses import dataclass, replace

import pytest
import torch

import offbench
from offbench.agents import IQL, TD3BC, IQLConfig
from offbench.agents.registry import AGENTS, find_agent
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import fit_ensemble
from offbench.engine.engine import Engine
from offbench.experiment.config import Trial
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.nets.axes import load_slot, slot_state
from offbench.parts import MEMBER, PerTrial, td_error
from offbench.per_trial import per_trial_values
from offbench.tasks.simulators.toy import toy_id
from offbench.training.learner import Learner
from tests.samples import brief, pendulum, run_config

ENGINE, STEPS = Engine(torch.device("cpu")), 6
SWITCHED_ON = {
    "bc": {"weight_decay": 5.0, "observation_noise": 0.1},
    "td3_bc": {"n_step": 3, "target_noise_clip": 0.1, "weight_decay": 5.0, "actor_lr_decay": True},
    "cql": {"min_gap": 20.0, "lagrange": True},
    "sac_n": {"temperature": 0.3, "critics": 2},
    "edac": {"target_entropy": -2.0, "max_temperature": 0.9, "critics": 2},
    "ddpg": {"max_gradient_norm": 0.01},
    "mopo": {"action_noise": 0.3},
    "morel": {"halt_threshold": 0.5, "critics": 2},
    "mbpo": {"online_steps": 14, "rollout_every": 50},
    "redq_bc": {"critics": 2},
}


def two_configs(name):
    """The second differs in every per-trial setting that the user can give, and in those that follow."""
    changes = dict(SWITCHED_ON.get(name, {}))
    arguments = brief(name, changes.pop("online_steps", STEPS), **changes)
    source = Source(arguments.pop("dataset", None), arguments.pop("env", None) and toy_id(2))
    given = arguments.pop("config") | {"hidden": (8, 8), "batch_size": 8}

    def config_with(changes):
        options = RunOptions.of(given | changes, eval_episodes=0, **arguments)
        return configure(find_agent(name), source, options)

    settings = (first := config_with({})).settings
    values = per_trial_values(settings.agent) | (
        per_trial_values(settings.rollouts) if settings.rollouts else {}
    )
    following = ("value_floor", "halt_reward", *settings.inapplicable(first.dataset, 1, 1))
    # Setting these would switch standardize_rewards off, which splits a stack.
    following += ("reward_scale", "reward_shift") * settings.td.standardize_rewards * (name != "cal_ql")
    if name == "cal_ql":
        first = config_with({"reward_scale": 2.0})
    return first, config_with({key: 0.7 * values[key] or 0.3 for key in values if key not in following})


def trained(configs, dynamics_state):
    """Two slots meet two critics and two action dimensions, so that a wrong broadcast raises no error."""
    dynamics, data = None, configs[0].dataset
    if dynamics_state:
        model = configs[0].settings.rollouts.dynamics
        dynamics = build_dynamics(model, data.observation_dim, data.action_dim, [0] * len(configs))
        for slot in range(len(configs)):
            load_slot(dynamics, slot, dynamics_state)
    learner = Learner([Trial(config, 0) for config in configs], ENGINE, dynamics)
    for _ in learner.run(0, []):
        pass
    return learner.state.snapshot(len(configs) - 1)


def with_agent(config, **changes):
    return replace(config, settings=replace(config.settings, **changes))


@pytest.mark.parametrize("name", [name for name, kind in AGENTS.items() if kind.stacks])
def test_a_trial_ends_as_it_would_alone_whatever_its_neighbour_does(name):
    first, second = two_configs(name)
    assert Trial(first, 0).stacks_with(Trial(second, 0))
    fit = None
    if first.settings.rollouts and first.experiment.steps:
        fit = slot_state(fit_ensemble(first.dataset, first.settings.rollouts.dynamics, 0, ENGINE)[0], 0)

    class WithPlainNumbers(AGENTS[name]):
        def reset(self):
            pass

    stacked = trained([first, second], fit)
    alone = trained([with_agent(second, agent_class=WithPlainNumbers)], fit)
    torch.testing.assert_close(stacked, alone, rtol=1e-3, atol=1e-5)

    diverging = with_agent(first, agent=replace(first.settings.agent, actor_lr=math.nan))
    torch.testing.assert_close(trained([diverging, second], fit), stacked, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("agent", "first", "second", "stacks"),
    [
        ("mopo", {"penalty": 0}, {"penalty": 5}, True),
        ("iql", {"beta": 0}, {"beta": 3}, True),
        ("iql", {"weight_decay": 0}, {"weight_decay": 0.1}, False),
        ("iql", {"n_step": 1}, {"n_step": 2}, False),
        ("sac_n", {"temperature": "auto"}, {"temperature": 0.2}, False),
        ("cql", {"min_q_weight": "1..5"}, {"min_q_weight": "1..9"}, False),
    ],
)
def test_only_what_changes_the_code_splits_a_stack(agent, first, second, stacks):
    ours, theirs = (
        Trial(run_config(agent, pendulum(), config=each, eval_episodes=0), 0) for each in (first, second)
    )
    assert ours.stacks_with(theirs) == stacks


@dataclass(frozen=True)
class WeightedConfig(IQLConfig):
    weight: PerTrial[float] = 2.0


class Weighted(IQL):
    defaults = WeightedConfig()

    def critic_loss(self, batch, q, target):
        assert isinstance(self.config.tau, float)
        return (self.config.weight.unsqueeze(-1) * td_error(q, target).square()).mean(MEMBER)


def test_a_users_code_gets_tensors_only_for_the_settings_that_it_marks():
    class NoCode(TD3BC):
        defaults = replace(TD3BC.defaults, alpha=1.0)

    assert Weighted.trial_values(Weighted.defaults) == {"weight": 2.0}
    assert NoCode.trial_values(NoCode.defaults)["alpha"] == 1.0
    (run,) = offbench.train(
        Weighted, pendulum(), steps=2, eval_episodes=0, config={"hidden": 8, "weight": "3"}
    )
    assert offbench.load_policy(run.path, agent=Weighted)([1, 0, 0]).shape == (1,)


class OnTheWrongAxis(Weighted):
    def critic_loss(self, batch, q, target):
        return (self.config.weight * td_error(q, target)[:, :1].square()).mean(MEMBER)


class Branching(Weighted):
    def critic_loss(self, batch, q, target):
        return super().critic_loss(batch, q, target) * (2 if self.config.weight else 1)


class ActingOnTheWrongAxis(Weighted):
    def act(self, obs, noise):
        return self.actor(obs) / self.config.weight


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (OnTheWrongAxis, "reach another"),
        (Branching, "ambiguous"),
        (ActingOnTheWrongAxis, "how it uses weight"),
    ],
)
def test_a_misused_per_trial_setting_is_refused(agent, message):
    with pytest.raises(offbench.InputError, match=f"{message}.*unsqueeze"):
        offbench.train(agent, pendulum(), steps=2, eval_episodes=0, config={"hidden": 8})
