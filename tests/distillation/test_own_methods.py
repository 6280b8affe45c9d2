import sys
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
import torch

import offbench
from offbench import InputError, distill, plugins
from offbench.agents.registry import AGENTS
from offbench.nets.tensor_files import load_tensors, save_tensors
from offbench.policies.files import PolicyNote
from tests.samples import dataset, pendulum, tiny

MODULE = """
def by_reward(request, sign=1.0, label: str | None = None):
    "The rows of extreme reward."
    return request.keep_highest(sign * request.dataset.rewards)
"""
SWEEP = """
datasets = ["data.hdf5"]
agents = ["bc"]
steps = 2
eval_episodes = 1
full = false
subsets = [{ methods = ["my_methods:by_reward"], sizes = [20] }]
"""


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text=MODULE):
        sys.modules.pop("my_methods", None)
        Path("my_methods.py").write_text(text)

    write()
    yield write
    sys.modules.pop("my_methods", None)


def test_the_command_loads_a_function_and_sets_its_parameters(module, cli):
    offbench.save_dataset(dataset([[3, 1, 2]]), "data.hdf5")
    cli("distill data.hdf5 --method my_methods:by_reward --size 1 --set sign=-1 -o low.hdf5")
    subset = offbench.load_dataset("low.hdf5")
    (selection,) = subset.origin.selections
    assert subset.rewards.tolist() == [1]
    assert (selection.method, selection.settings) == ("my_methods:by_reward", {"sign": -1.0, "label": None})
    line = "distill data.hdf5 --method my_methods:by_reward --size 1 -o other.hdf5 --set"
    assert "sign" in cli(line, "sing=1", status=2).output
    assert "sign cannot be 'up'" in cli(line, "sign=up", status=2).output


def test_an_entry_point_names_it(module, monkeypatch, cli):
    monkeypatch.syspath_prepend(Path.cwd())
    point = EntryPoint("extreme", "my_methods:by_reward", "offbench.methods")
    monkeypatch.setattr(plugins, "entry_points", lambda group: [point] * (group == point.group))
    assert distill(dataset([[3, 1, 2]]), "extreme", size=1).rewards.tolist() == [3]
    assert "The rows of extreme reward." in cli("list methods").output


def closure(sign):
    return lambda request: request.keep_highest(sign * request.dataset.rewards)


def weighted(request, weights, power: float = 1):
    return request.keep_highest(weights * request.dataset.rewards**power)


class Extreme:
    def __init__(self, sign):
        self.sign, self.calls = sign, 0

    def __call__(self, request, power: float = 1):
        self.calls += 1
        return weighted(request, self.sign, power)


FACTORIES = {
    "closure": closure,
    "partial": lambda sign: partial(weighted, weights=np.array([sign])),
    "instance": Extreme,
    "bound method": lambda sign: Extreme(sign).__call__,
}


@pytest.mark.parametrize("make", FACTORIES.values(), ids=list(FACTORIES))
def test_two_methods_from_one_factory_are_two_cells(make):
    highest = make(1)
    for seed, method in enumerate([highest, highest, make(1), make(-1)]):
        subset = distill(pendulum(), method, size=20)
        assert "0x" not in subset.origin.label
        offbench.train("bc", subset, steps=1, seeds=[seed], eval_episodes=0, config=tiny("bc"))
    assert sorted(offbench.report()["seeds"]) == [1, 3]


@pytest.mark.parametrize("kind", ["partial", "instance", "bound method"])
def test_any_callable_has_settings(kind):
    subset = distill(dataset([[-3, 1, 2]]), FACTORIES[kind](1), size=1, config={"power": 2.0})
    assert (subset.rewards.tolist(), subset.origin.selections[0].settings) == ([-3], {"power": 2.0})


def test_a_sweep_keeps_a_subset_for_each_closure(module):
    offbench.save_dataset(pendulum(), "data.hdf5")
    Path("sweep.toml").write_text(SWEEP)
    for sign in (1, -1):
        module(f"by_reward = (lambda sign: lambda r: r.keep_highest(sign * r.dataset.rewards))({sign})")
        offbench.sweep("sweep.toml", out="runs")
    low, high = sorted(
        offbench.load_dataset(each).rewards.mean() for each in Path("runs/subsets").glob("*/*.hdf5")
    )
    assert low < pendulum().rewards.mean() < high
    labels = offbench.report("runs")["dataset"].tolist()
    assert len(set(labels)) == 2
    assert all("my_methods:by_reward" in label and "code=" in label for label in labels)


def test_a_unit_parameter_gives_the_default_unit():
    def shortest(request, unit="episode"):
        return request.keep_highest(-request.dataset.episode_lengths)

    data = dataset([[0] * 5, [0] * 2, [0] * 3])
    assert distill(data, shortest, size=4).source_row.tolist() == [5, 6, 7, 8]
    with pytest.raises(InputError, match="one score for each"):
        distill(data, shortest, size=4, unit="transition")


@pytest.mark.parametrize(
    "rows", [[0], [0, 0], [0, 1, 1], [-1, 0], [0, 4], [0.0, 1.0], [True, True, False, False], [[0, 1]], None]
)
def test_wrong_rows_are_refused(rows):
    with pytest.raises(InputError, match="must return 2 distinct row numbers"):
        distill(dataset([[0] * 4]), lambda request: rows, size=2)


def test_rows_in_any_order_are_taken_but_episodes_have_no_gaps():
    data = dataset([[0] * 4])
    assert distill(data, lambda request: [2, 0], size=2).source_row.tolist() == [0, 2]
    with pytest.raises(InputError, match="left gaps"):
        distill(data, lambda request: [2, 0], size=2, unit="episode")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda: 0, "not a method"),
        (lambda request, needed: 0, "not a method"),
        ("math:pi", "not a method"),
        (Extreme, "not a method"),
        (partial(weighted, misspelt=1), "not a method"),
        ("no_such_module:select", "package.module:function"),
        (lambda request: request.keep_highest([np.nan, 0]), "NaN"),
    ],
)
def test_what_is_no_method_is_refused(method, message):
    with pytest.raises(InputError, match=message):
        distill(dataset([[0, 0]]), method, size=1)


def asked_of(policy, question):
    answers = []

    def method(request):
        answers.append(question(request.teacher, request.dataset))
        return [0]

    return distill(pendulum(), method, size=1, policy=policy).origin.selections[0].teacher, answers[0]


def logged_values(teacher, data):
    return teacher.values(data.actions)


def trained(agent):
    options = (
        {"steps": 4, "online_steps": 0} if AGENTS[agent].default_steps else {"steps": 4, "online_steps": 2}
    )
    return offbench.train(agent, pendulum(), eval_episodes=0, config=tiny(agent), **options)[0].path


def test_a_teacher_gives_its_actions_and_its_critics_values():
    run, data = trained("td3_bc"), pendulum()
    name, actions = asked_of(run, lambda teacher, data: teacher.actions())
    assert actions == pytest.approx(offbench.load_policy(run)(data.observations))

    saved = {
        key: each.numpy() for key, each in load_tensors(run / "checkpoint-4.safetensors", dict)[0].items()
    }
    x = np.c_[(data.observations - saved["scaling.obs_mean"]) / saved["scaling.obs_std"], data.actions / 2]
    weights = sorted(key for key in saved if key.startswith("agent.critics.mlp.") and key.endswith("weight"))
    for key in weights:
        x = x @ saved[key] + saved[key.replace("weight", "bias")]
        x = x if key == weights[-1] else x.clip(0)
    raw_values = x.mean(0)[:, 0] * data.rewards.std()
    assert asked_of(run, logged_values) == (name, pytest.approx(raw_values, abs=1e-5))


def test_ddpg_gives_values_in_the_units_of_its_rewards():
    checkpoint = trained("ddpg") / "checkpoint-6.safetensors"
    before = asked_of(checkpoint, logged_values)[1]
    tensors, note = load_tensors(checkpoint, PolicyNote)
    save_tensors(
        checkpoint, tensors | {"agent.values.mean": tensors["agent.values.mean"] + torch.tensor(7)}, note
    )
    assert asked_of(checkpoint, logged_values)[1] == pytest.approx(
        before + 7 * pendulum().rewards.std(), abs=1e-4
    )


def test_a_teacher_with_no_values_says_so():
    for policy in (None, np.zeros_like, trained("bc")):
        with pytest.raises(InputError, match=r"critics|only a policy"):
            asked_of(policy, logged_values)
    (delayed,) = offbench.train(
        "bpql", env="Pendulum-v1", action_delay=1, online_steps=4, eval_episodes=0, config=tiny("bpql")
    )
    with pytest.raises(InputError, match="critics"):
        asked_of(delayed.path, logged_values)
    run = trained("iql")
    with pytest.raises(InputError, match="Give it those"):
        asked_of(run, lambda teacher, data: teacher.values(data.actions[:5]))
    with pytest.raises(InputError, match="only a policy"):
        asked_of(Path(run / "policy.safetensors").rename("alone.safetensors"), logged_values)


def test_a_teacher_that_is_never_asked_is_not_fitted_or_recorded():
    assert asked_of(None, lambda teacher, data: None) == (None, None)
    with pytest.raises(InputError, match="uses no policy"):
        asked_of(np.zeros_like, lambda teacher, data: None)
