"""Small datasets, environments and agents that several test modules use."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import torch
from gymnasium.spaces import Box

from offbench.agents.base import Setup
from offbench.agents.registry import AGENTS, find_agent
from offbench.catalog import pendulum as builtin
from offbench.data.assembly import assemble
from offbench.engine.engine import Engine
from offbench.experiment.config import Trial
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.nets.noise import Stream
from offbench.replay.rows import Batch
from offbench.tasks.simulators.toy import toy_id
from offbench.training.learner import Learner

ROOT = Path(__file__).parents[1]


def numbered(episodes, terminal=(), stored_next=True):
    """D4RL arrays for episodes given by their rewards. A state reads (episode, step), an action step / 10."""
    places = np.array(
        [(number, step) for number, rewards in enumerate(episodes) for step in range(len(rewards))]
    )
    last = np.array([step == len(episodes[number]) - 1 for number, step in places])
    fell = last & np.isin(places[:, 0], terminal)
    arrays = {
        "observations": places.astype(np.float32),
        "actions": (places[:, 1:] / 10).astype(np.float32),
        "rewards": np.concatenate(episodes).astype(np.float32),
        "terminals": fell,
        "timeouts": last & ~fell,
    }
    if stored_next:
        arrays["next_observations"] = (places + np.array([0, 1])).astype(np.float32)
    return arrays


def dataset(episodes, **options):
    return assemble(numbered(episodes, **options), "numbered")


def write_hdf5(path, arrays):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for key, array in arrays.items():
            file[key] = array
    return path


def independent_rows(observations, actions, rewards, next_observations, terminals=None):
    """A dataset of one-step episodes."""
    terminals = np.zeros(len(rewards), bool) if terminals is None else terminals
    arrays = {"observations": observations, "actions": actions, "rewards": rewards}
    return assemble(
        arrays | {"next_observations": next_observations, "terminals": terminals, "timeouts": ~terminals},
        "rows",
    )


@cache
def pendulum():
    return builtin.play(10).with_task(builtin.task())


def tiny(agent, **changes):
    """Settings that make a run take a moment."""
    config = {"hidden": (16, 16), "batch_size": 32} | ({"context": 3} if agent == "dt" else {})
    config |= {"ifql": {"action_samples": 3, "flow_steps": 2}, "qc": {"flow_steps": 2, "n_step": 3}}.get(
        agent, {}
    )
    if AGENTS[agent].rollouts or changes.get("real_ratio", 1) < 1:
        model = {"hidden": (8,), "members": 4, "elites": 2, "max_updates": 10}
        config |= {"rollouts": 24, "horizon": 2, "rollout_every": 7, "rounds_kept": 2, "dynamics": model}
    return config | changes


def actions_of(policy, observations, reward=None):
    """A policy that takes a goal gets the first observation as that."""
    return policy(observations, reward, goal=observations[0] if policy.module.signature.takes_goal else None)


def run_config(agent, data=None, env=None, action_bounds=None, **options):
    return configure(
        find_agent(agent), Source(data, env, action_bounds=action_bounds), RunOptions.of(**options)
    )


def learner_for(config, dynamics=None):
    return Learner([Trial(config, 0)], Engine(torch.device("cpu")), dynamics)


def build_agent(name, seeds=(0, 1, 2), obs_dim=5, action_dim=4, steps=10, discrete=False, **changes):
    kind = AGENTS[name].for_actions(discrete)
    config = replace(kind.defaults, **{"hidden": (8, 6)} | changes)
    return kind(config, Setup(obs_dim, action_dim, tuple(seeds), steps, discrete))


def make_constant(network, *outputs):
    """Member i outputs `outputs[i]`."""
    last = network.mlp.layers[-1]
    last.weight.data.zero_()
    last.bias.data.copy_(torch.tensor(outputs).view_as(last.bias))


def random_batch(seeds=(0, 1, 2), step=0, rows=7, obs_dim=5, action_dim=4):
    noise = Stream(seeds, "test batch").at(step)
    terminated = noise.uniform(rows) < 0.3
    return Batch(
        next_action=2 * Stream(seeds, "next action").at(step).uniform(rows, action_dim) - 1,
        has_next_action=~terminated,
        obs=noise.normal(rows, obs_dim),
        action=2 * noise.uniform(rows, action_dim) - 1,
        reward=noise.normal(rows),
        next_obs=noise.normal(rows, obs_dim),
        terminated=terminated,
        discount=torch.where(terminated, 0.0, 0.99),
    )


class ForkEnv(gymnasium.Env):
    """A positive action pays 2 and ends the episode; any other pays 1 and goes on."""

    def __init__(self):
        self.observation_space, self.action_space = Box(-1, 1, (1,)), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        quits = bool(action[0] > 0)
        return self._observe(), 2.0 if quits else 1.0, quits, False, {"success": not quits}

    def _observe(self):
        return self.np_random.uniform(-1, 1, 1).astype(np.float32)


def zeros(observation_dim, action_dim, rows=4):
    """One timed-out episode of the given widths."""
    return {
        "observations": np.zeros((rows, observation_dim)),
        "actions": np.zeros((rows, action_dim)),
        "rewards": np.ones(rows),
        "terminals": np.zeros(rows),
        "timeouts": np.arange(rows) == rows - 1,
    }


def brief(agent, steps, **changes):
    """The arguments of a short run in all of the agent's phases."""
    kind = AGENTS[agent]
    config = tiny(agent, **changes) | ({"batch_size": 2} if agent == "reinforce" else {})
    if kind.default_online_steps and agent != "reinforce":
        config = {"updates_per_step": 1, "collect": 1} | config
    if kind.default_steps:
        online = steps // 2 if kind.default_online_steps else 0
        return {"dataset": pendulum(), "steps": steps - online, "online_steps": online, "config": config}
    env = {"her": toy_id(2), "reinforce": "Sum-v0"}.get(agent, "Pendulum-v1")
    return {"env": env, "online_steps": steps, "action_delay": int(agent == "bpql"), "config": config}


class SumEnv(gymnasium.Env):
    """The state is the sum of the actions, and each pays itself. It writes every state into one array."""

    def __init__(self, limit=np.inf):
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (1,)), Box(-1, 1, (1,))
        self.state, self.limit = np.zeros(1, np.float32), limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[:] = 0
        return self.state, {}

    def step(self, action):
        self.state += action
        return self.state, float(action[0]), bool(self.state[0] > self.limit), False, {}
