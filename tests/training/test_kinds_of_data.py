"""Discrete actions, dict observations, bare pairs and units of any scale."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import offbench
from offbench import Dataset, InputError
from tests.samples import build_agent, make_constant, random_batch

QUICK = {"steps": 300, "config": {"hidden": (32,), "actor_lr": 0.02, "batch_size": 64}}
X, NOISE = np.random.default_rng(0).uniform(-1, 1, (2, 400, 1))


class GuessEnv(gymnasium.Env):
    """Pays 1 for the choice 5 when the cue is positive, and for 3 when it is not."""

    def __init__(self):
        self.observation_space = Dict([("noise", Box(-1, 1, (1,))), ("cue", Box(-1, 1, (1,)))])
        self.action_space = Discrete(3, start=3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.choice([-0.5, 0.5], 1).astype(np.float32)
        return {"noise": -self.cue, "cue": self.cue}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(action == (5 if self.cue[0] > 0 else 3))
        return self.reset()[0], reward, False, False, {}


@pytest.fixture
def guesses(monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry,
        "Guess-v0",
        gymnasium.envs.registration.EnvSpec("Guess-v0", GuessEnv, max_episode_steps=10),
    )
    return Dataset.from_arrays({"noise": NOISE, "cue": X}, np.where(X > 0, 5, 3), np.ones(400), time_limit=10)


def test_discrete_actions_and_dict_observations_from_distilling_to_a_policy(guesses):
    offbench.save_dataset(
        offbench.distill(guesses, "policy", ratio=0.9, unit="episode", env="Guess-v0"), "subset.hdf5"
    )
    (run,) = offbench.train("bc", "subset.hdf5", holdout=0.2, **QUICK)
    assert offbench.report().loc[0, "return_mean"] == offbench.evaluate(run.path)["return_mean"] == 10
    assert run.record.last_metrics["holdout_action_error"] < 0.05
    policy = offbench.load_policy(run.path)
    assert gymnasium.make("Guess-v0").action_space.contains(policy({"noise": [0.9], "cue": [-0.9]}))
    assert policy({"noise": [[0.9], [-0.9]], "cue": [[-0.9], [0.9]]}).tolist() == [3, 5]
    with pytest.raises(InputError, match="cue"):
        policy({"noise": [0.9]})


def test_other_keys_of_the_same_widths_do_not_fit(guesses):
    with pytest.raises(InputError, match="observation keys"):
        offbench.load_dataset(replace(guesses, observation_layout=(("a", 1), ("b", 1))), "Guess-v0")


@pytest.mark.parametrize("agent", ["td3_bc", "fql", "mopo"])
def test_other_agents_refuse_discrete_actions_and_bare_pairs_by_name(guesses, agent):
    with pytest.raises(InputError, match=f"{agent} needs continuous actions"):
        offbench.train(agent, guesses)
    with pytest.raises(InputError, match=f"{agent} needs rewards"):
        offbench.train(agent, Dataset.from_arrays(X, X))


def test_the_cross_entropy_worked_by_hand():
    agent = build_agent("bc", [0], action_dim=2, discrete=True)
    make_constant(agent.actor, [np.log(3), 0.0])
    batch = random_batch([0], rows=2, action_dim=2)
    loss = agent.update(replace(batch, action=batch.action.new_tensor([[[1, 0], [0, 1]]])), None, 0)[
        "actor_loss"
    ]
    assert loss[0].tolist() == pytest.approx([-np.log(0.75), -np.log(0.25)])


def test_the_public_cartpole_dump_clones_well_beyond_chance(public_data):
    best = offbench.distill(public_data / "d3rlpy/cartpole_v1.1.0.h5", "best", ratio=0.1, env="CartPole-v1")
    offbench.train("bc", best, **QUICK)
    assert offbench.report().loc[0, "return_mean"] > 100


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_bare_pairs_in_units_of_any_scale(cli, scale):
    observations = np.hstack([scale * (5 + X), NOISE, np.full_like(X, 1e-9)])
    offbench.save_dataset(Dataset.from_arrays(observations, (20 + 8 * X) / scale), "pairs.hdf5")
    assert "return mean      unavailable" in cli("info pairs.hdf5").stdout
    assert (
        "best needs rewards" in cli("distill pairs.hdf5 --method best --size 1 -o new.hdf5", status=2).stderr
    )
    (run,) = offbench.train("bc", "pairs.hdf5", action_bounds=(10 / scale, 30 / scale), **QUICK)
    actions = offbench.load_policy(run.path)([[scale * cue, 0, 0] for cue in (4.5, 5.5, 1000)])[:, 0] * scale
    assert actions == pytest.approx([16, 24, 30], abs=0.3)
