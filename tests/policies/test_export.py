"""An exported file acts as its policy does, whatever the agent draws or remembers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from torch import nn

import offbench
from offbench import InputError
from offbench.agents import BC, TD3BC
from offbench.agents.base import Setup
from offbench.agents.registry import AGENTS, find_agent
from offbench.nets.noise import Stream
from offbench.parts import PlainAgent
from offbench.policies.files import copy_policy
from offbench.policies.module import PolicyModule
from offbench.policies.policy import Policy
from offbench.replay.scaling import fit_scaling, stack_scalings
from offbench.settings import changed
from offbench.tasks.task import Bounds
from tests.samples import ROOT, actions_of, pendulum, tiny

OBS = np.random.default_rng(0).normal([0, 500, -3], [1, 100, 0.01], (6, 40, 3)).astype(np.float32)
REWARDS = np.random.default_rng(1).normal(0, 300, (6, 40)).astype(np.float32)
OFFLINE = [name for name, kind in AGENTS.items() if kind.traits().offline]

# What docs/deploying.md tells a user to do, for each file that it is given.
WITHOUT_TORCH = """
import sys
import numpy as np, onnxruntime
for name in sys.argv[1:]:
    session, given, actions = onnxruntime.InferenceSession(f"{name}.onnx"), np.load(f"{name}.npz"), []
    inputs = {each.name: np.zeros((40, *each.shape[1:]), np.float32) for each in session.get_inputs()}
    for step in range(6):
        inputs |= {key: given[key][step] for key in ("observation", "noise", "goal") if key in inputs}
        action, *memory = session.run(None, inputs)
        if memory:
            inputs["memory"] = memory[0]
        if "last_action" in inputs:
            inputs |= {"last_action": action, "last_reward": given["reward"][step]}
        actions.append(action)
    np.save(f"{name}.npy", actions)
assert "torch" not in sys.modules
"""


def untrained(agent, discrete=False, **changes):
    """As `load_policy` gives it, with odd units and weights large enough for every input to matter."""
    kind = find_agent(agent).kind
    config = changed(kind.defaults, {"hidden": (8, 8)} | changes)
    built = kind(config, Setup(3, 4 if discrete else 2, (7,), 10, discrete))
    noise = Stream([0], "weights").at(0)
    for weight in built.parameters():
        weight.data += 0.2 * noise.normal(*weight.shape)[0]
    bounds = Bounds((2,), (5,)) if discrete else Bounds((-2, 1), (2, 4))
    scaling = stack_scalings([fit_scaling(OBS.reshape(-1, 3), bounds, discrete)])
    return Policy(copy_policy(PolicyModule(built, scaling, {}), 0))


def episodes(policy):
    policy.reset(0)
    return np.array([actions_of(policy, obs, REWARDS[step - 1]) for step, obs in enumerate(OBS)])


def ports(file):
    graph = onnx.load(file).graph
    return {
        each.name: [axis.dim_param or axis.dim_value for axis in each.type.tensor_type.shape.dim]
        for each in (*graph.input, *graph.output)
    }


def test_onnxruntime_alone_gives_the_actions_of_every_offline_agent():
    policies = {name: untrained(name) for name in OFFLINE if name != "dt"}
    policies |= {"dt": untrained("dt", context=3, timesteps=5, heads=2), "choices": untrained("bc", True)}
    stream = Stream([7], "evaluation, seed 0, episode 0")
    for name, policy in policies.items():
        offbench.export(policy, f"{name}.onnx")
        width = ports(f"{name}.onnx").get("noise", [0, 1])[1]
        noise = [stream.at(step).normal(40, width)[0].numpy() for step in range(6)]
        np.savez(name, observation=OBS, reward=REWARDS, noise=noise, goal=OBS[:, :1].repeat(40, 1))
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *policies], check=True)
    for name, policy in policies.items():
        expected, found = episodes(policy), np.load(f"{name}.npy")
        assert len(np.unique(expected)) > 1
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert abs(found - expected).max() < 1e-5, name
        assert abs(episodes(offbench.load_policy(f"{name}.onnx")) - expected).max() < 1e-5, name
    plain = {"observation": ["batch", 3], "action": ["batch", 2]}
    assert ports("iql.onnx") == plain
    assert ports("fql.onnx") == plain | {"noise": ["batch", 2]}
    memory = {"memory": ["batch", 23], "last_action": ["batch", 2], "last_reward": ["batch"]}
    assert ports("dt.onnx") == plain | memory | {"next_memory": ["batch", 23]}

    # A row begins a new episode when its memory is zeroed, while the others go on.
    module, expected = offbench.load_policy("dt.onnx").module, episodes(policies["dt"])
    first, memory = module.run(2, {"observation": OBS[0, :2]})
    memory[0] = 0
    given = {"observation": OBS[[0, 1], [0, 1]], "memory": memory, "last_action": first}
    action = module.run(2, given | {"last_reward": REWARDS[0, :2]})[0]
    assert action == pytest.approx(expected[[0, 1], [0, 1]], abs=1e-5)


def test_a_checkpoint_is_exported_and_plays_as_its_run(cli):
    data = offbench.collect("Sum-v0", "random", 32)
    (run,) = offbench.train("dt", data, steps=2, seeds=[3], eval_episodes=2, config=tiny("dt"))
    assert cli("export -o dt.onnx", run.path / "checkpoint-2.safetensors").stdout == "dt.onnx\n"
    logged = [episode.total_reward for episode in run.read_evaluations()]
    assert offbench.evaluate("dt.onnx", 2, env="Sum-v0")["returns"] == pytest.approx(logged, abs=1e-5)
    for use in (
        lambda policy: offbench.collect("Sum-v0", policy, 16, noise=0.5),
        lambda policy: offbench.distill(data, "policy", size=8, policy=policy),
    ):
        assert use("dt.onnx").actions == pytest.approx(use(run.path).actions, abs=1e-5)

    assert "already exists" in cli("export -o dt.onnx", run.path, status=2).stderr
    assert "must end in .onnx" in cli("export -o dt.pt", run.path, status=2).stderr
    assert "can only be played" in cli("export dt.onnx -o again.onnx", status=2).stderr
    assert "offbench trained" in cli("export math:sin -o again.onnx", status=2).stderr
    assert "does not fit Pendulum-v1" in cli("evaluate dt.onnx --env Pendulum-v1", status=2).stderr


def test_a_file_has_its_units_and_names_and_no_path(tmp_path):
    log = pd.DataFrame(pendulum().observations[:50], columns=["cos", "sin", "speed"])
    log.assign(torque=pendulum().actions[:50, 0], reward=0.0).to_csv("log.csv", index=False)
    columns = {"observations": "cos,sin,speed", "actions": "torque"}
    data = offbench.load_dataset(tmp_path / "log.csv", columns=columns, time_limit=10)
    (run,) = offbench.train("bc", data, steps=2, action_bounds=(-2, 3), config=tiny("bc"))
    file = offbench.export(run.path.absolute(), "out/policy.onnx")
    assert list(Path("out").iterdir()) == [file]
    for part in (tmp_path.name, str(ROOT), "site-packages", ".py", "log.csv"):
        assert part.encode() not in file.read_bytes()
    onnx.checker.check_model(file, full_check=True)
    (entry,) = onnx.load(file).metadata_props
    note = json.loads(entry.value)
    assert note["column_names"] == {"observations": ["cos", "sin", "speed"], "actions": ["torque"]}
    assert (note["agent"], note["action_low"], note["action_high"]) == ("bc", [-2], [3])
    assert note["observation_mean"] == pytest.approx(log.mean().tolist(), abs=1e-5)
    assert note["observation_std"] == pytest.approx(log.std(ddof=0).tolist(), abs=2e-3)
    shuffled = log[["speed", "cos", "sin"]]
    assert offbench.load_policy(file)(shuffled) == pytest.approx(
        offbench.load_policy(run.path)(log), abs=1e-5
    )


class Residual(nn.Module):
    def __init__(self, inputs, outputs, hidden):
        super().__init__()
        self.first, self.last = nn.Linear(inputs, hidden[0]), nn.Linear(hidden[0], outputs)
        self.block = nn.Sequential(nn.LayerNorm(hidden[0]), nn.Mish(), nn.Dropout(0.5))

    def forward(self, x):
        return self.last((x := self.first(x)) + self.block(x))


class Plain(PlainAgent):
    def __init__(self, config, setup):
        super().__init__(config, setup)
        self.actor, self.critic = nn.Linear(3, 2), nn.Linear(5, 1000)
        self.adam = torch.optim.Adam(self.parameters())

    def act(self, obs):
        return torch.distributions.Normal(self.actor(obs), 1).mean.tanh()


@pytest.mark.parametrize(("agent", "changes"), [("td3_bc", {"network": Residual}), (Plain, {})])
def test_an_agent_or_a_network_of_your_own(agent, changes):
    policy = untrained(agent, **changes)
    file = offbench.export(policy, "own.onnx")
    assert abs(episodes(offbench.load_policy(file)) - episodes(policy)).max() < 1e-5
    assert list(ports(file)) == ["observation", "action"]
    assert file.stat().st_size < 20_000  # No critic is in it.


class BestOfFive(TD3BC):
    def act(self, obs, noise):
        rows = obs.shape[1]
        tries = self.actor(obs)[:, None] * noise.uniform(5, rows, 2) + 0.1 * noise.normal(rows, 2)[:, None]
        q = self.q_value(obs.repeat(1, 5, 1), tries.flatten(1, 2)).view(1, 5, rows, 1)
        return tries.gather(1, q.argmax(1, keepdim=True).expand(-1, -1, -1, 2))[:, 0]

    def acting_weights(self):
        return self.state_dict()


def test_several_draws_become_one_input_with_a_row_for_each_observation():
    policy = untrained(BestOfFive, network=Residual)
    file = offbench.export(policy, "best.onnx")
    assert ports(file)["noise"] == ["batch", 12]
    exported, obs = offbench.load_policy(file), OBS[0, :1].repeat(4000, 0)
    for statistic in (np.mean, np.std):
        assert statistic(exported(obs), 0) == pytest.approx(statistic(policy(obs), 0), abs=0.02)
    given = {"observation": OBS[0], "noise": np.random.default_rng(0).normal(size=(40, 12))}
    alone = exported.module.run(1, {name: each[7:8] for name, each in given.items()})[0]
    assert exported.module.run(40, given)[0][7:8] == pytest.approx(alone, abs=1e-6)


class Branching(BC):
    def act(self, obs, noise):
        return self.actor(obs) * (0 if obs.max() > 100 else 1)


class Sampling(Plain):
    def act(self, obs):
        return self.actor(obs).tanh() * torch.rand_like(obs[:, :2])


class Counting(BC):
    def reset(self):
        self.step = 0

    def act(self, obs, noise):
        self.step += 1
        return self.actor(obs) / self.step


class Growing(BC):
    has_memory = True

    def act_with_memory(self, obs, noise, memory):
        return self.actor(obs), {"seen": torch.cat([*memory.values(), obs], 2)}


class Unsupported(BC):
    def act(self, obs, noise):
        return self.actor(obs).lgamma()


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Branching, r"Line \d+ of test_export.py reads a tensor's value"),
        (Sampling, "does not act as it does"),
        (Counting, "does not act as it does"),
        (Growing, "must keep the shapes"),
        (Unsupported, "could not trace it.*lgamma"),
    ],
)
def test_a_policy_that_a_graph_cannot_follow_is_refused(agent, message):
    with pytest.raises(InputError, match=message):
        offbench.export(untrained(agent), "own.onnx")
    assert not Path("own.onnx").exists()
