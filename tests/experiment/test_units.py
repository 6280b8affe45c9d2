"""On all data but a benchmark's, a run does not depend on the units of observations and rewards."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import offbench
from offbench.agents import IQL
from offbench.agents.registry import AGENTS
from offbench.catalog.lookup import find_task
from offbench.data.assembly import assemble
from offbench.data.units import reward_unit
from offbench.origin import Origin
from offbench.parts import Agent, TDConfig
from tests.samples import actions_of, pendulum, run_config, tiny, zeros

COLUMNS, REWARDS = np.float32([2**13, 2**-13, 2**5]), 2**9
"""Powers of two, which change no rounding."""
SWITCHES = ("unit_free", "normalize", "standardize_rewards", "dynamics.standardize")


def logs(columns=1, rewards=1):
    """Ten episodes, of which half end in a terminal. The last column is constant."""
    rng = np.random.default_rng(0)
    obs = np.float32(rng.normal(size=(80, 3)) * [1, 1, 0] + [0, 3, 2])
    arrays = {"observations": obs * columns, "actions": rng.uniform(-1, 1, (80, 1))}
    arrays |= {"rewards": np.float32(rng.normal(size=80)) * rewards, "terminals": np.arange(80) % 16 == 7}
    return assemble(arrays | {"timeouts": np.arange(80) % 16 == 15}, "logs")


def actions(agent, columns=1, rewards=1, **changes):
    data = logs(columns, rewards)
    (run,) = offbench.train(agent, data, steps=8, config=tiny(agent, **changes))
    return actions_of(offbench.load_policy(run.path), data.observations)


@pytest.mark.parametrize("agent", [name for name, kind in AGENTS.items() if kind.default_steps])
def test_other_units_give_the_same_policy(agent):
    changes = {"morel": {"halt_threshold": 0.5}, "bc": {"real_ratio": 0.5}}.get(agent, {})
    assert np.array_equal(actions(agent, COLUMNS, REWARDS, **changes), actions(agent, **changes))


@pytest.mark.parametrize(
    "switch", [{"unit_free": False}, {"reward_scale": 1}, {"dynamics.standardize": False}]
)
def test_each_switch_brings_the_units_back(switch):
    assert not np.array_equal(actions("mopo", 1, REWARDS, **switch), actions("mopo", **switch))


def test_a_benchmark_keeps_the_published_arithmetic():
    def switches(data, **config):
        resolved = run_config("mopo", data, config=config, eval_episodes=0).experiment.config
        return {resolved[key] for key in SWITCHES}

    named = replace(pendulum(), origin=Origin("hopper-random-v2"))
    in_its_environment = assemble(zeros(11, 3, 9), "file").with_task(find_task("hopper-medium-v2"))
    assert switches(named) == switches(in_its_environment) == switches(pendulum(), unit_free=False) == {False}
    assert switches(pendulum()) == switches(named, unit_free=True) == {True}


def test_own_agents_follow_their_parent_or_else_their_own_defaults():
    @dataclass(frozen=True)
    class Scaled(type(IQL.defaults)):
        reward_scale: float = 0.1

    class Variant(IQL):
        pass

    class ScaledVariant(IQL):
        defaults = Scaled()

    class FromScratch(Agent):
        defaults = TDConfig()

    kinds = (Variant, ScaledVariant, FromScratch)
    found = [run_config(kind, pendulum()).settings.td.standardize_rewards for kind in kinds]
    assert found == [True, False, False]


@pytest.mark.parametrize(
    ("rewards", "unit"), [([1, 5], 2), ([-3, -3], 3), ([0.999, 1.001], 1), ([0, 0], 1), ([0] * 9 + [10], 3)]
)
def test_the_unit_of_rewards(rewards, unit):
    assert reward_unit(np.array(rewards)) == pytest.approx(unit)


def test_the_librarys_model_and_its_penalty_follow_the_units():
    def rollout(columns=1, rewards=1):
        data = logs(columns, rewards)
        model = offbench.fit_dynamics(data, config={"hidden": (8,), "max_updates": 10})
        buffer = offbench.ReplayBuffer.from_dataset(data)
        return model.rollout(lambda obs: 0 * obs[:, :1], buffer, 20, 3, penalty=1).sample_raw(30)

    plain, scaled = rollout(), rollout(COLUMNS, REWARDS)
    assert scaled.reward.numpy() == pytest.approx(REWARDS * plain.reward.numpy(), rel=1e-5)
    assert scaled.next_obs.numpy() == pytest.approx(COLUMNS * plain.next_obs.numpy(), rel=1e-5)
    assert (plain.next_obs[:, 2] == 2).all()
