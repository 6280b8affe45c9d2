"""Another library's ONNX file works wherever a policy does, and can neither run code nor read a file."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

import offbench
from offbench import InputError
from offbench.policies.loading import find_policy, runner_for
from offbench.tasks.task import Task
from tests.policies.graphs import DAMPER, linear, model, node, saved, value
from tests.samples import pendulum

OBS = value("obs", ["batch", 3])


def with_values(*outputs):
    nodes = [node("MatMul", ["obs", "w"], [outputs[0]]), node("Neg", [outputs[0]], [outputs[1]])]
    return model(nodes, [OBS], [value(name) for name in sorted(outputs)], w=DAMPER)


def in_a_function(inner, domain="local"):
    function = helper.make_function(domain, "Act", ["obs", "w"], ["y"], inner, [helper.make_opsetid("", 17)])
    return model([node("Act", ["obs", "w"], ["y"], domain=domain)], [OBS], [value("y")], [function], w=DAMPER)


def chooser(weights):
    nodes = [node("MatMul", ["obs", "w"], ["q"]), node("ArgMax", ["q"], ["y"], axis=1, keepdims=0)]
    return model(nodes, [value("obs", [1, 4])], [value("y", kind=TensorProto.INT64)], w=np.float32(weights))


DAMPERS = {
    "any batch": linear(),
    "a batch of 1": linear(batch=[1]),
    "a batch of 4": linear(batch=[4]),
    "no batch": linear(batch=[]),
    "doubles": linear(DAMPER.astype(float), kind=TensorProto.DOUBLE),
    "the first output": with_values("10", "11"),
    "the named output": with_values("actions", "a_value"),
    "a function": in_a_function([node("MatMul", ["obs", "w"], ["y"])]),
}


@pytest.mark.parametrize("graph", DAMPERS.values(), ids=DAMPERS)
def test_any_layout_acts_on_any_number_of_rows(graph):
    obs, policy = pendulum().observations[:301], offbench.load_policy(saved(graph))
    assert policy(obs) == pytest.approx(-0.25 * obs[:, 2:])
    assert policy(obs[5]) == pytest.approx(-0.25 * obs[5, 2:])
    runner = runner_for(find_policy("policy.onnx"), Task("a log", 3, 1), None, None)
    assert runner.most_lanes is None
    assert runner(torch.tensor(obs)[None]).numpy() == pytest.approx(-0.25 * obs[None, :, 2:])


def test_a_file_is_evaluated_collected_and_consulted(cli):
    def damp(obs):
        return -0.25 * obs[..., 2:]

    file = saved(linear(batch=[1]))
    played, expected = (offbench.evaluate(each, 2, env="Pendulum-v1")["returns"] for each in (file, damp))
    assert played == pytest.approx(expected)
    cli("collect Pendulum-v1 --policy policy.onnx --size 250 -o rows.hdf5")
    rows = offbench.load_dataset("rows.hdf5")
    assert rows.actions == pytest.approx(damp(rows.observations), abs=1e-6)
    kept, expected = (
        offbench.distill(pendulum(), "policy", size=50, policy=each, config={"rule": "nearest"})
        for each in (file, damp)
    )
    assert kept.fingerprint == expected.fingerprint


def test_integer_actions_are_choices():
    file = saved(chooser([[0, 0], [0, 0], [0, 1], [0, 1]]))
    assert offbench.load_policy(file)([[0, 0, -1, 0], [0, 0, 1, 0]]).tolist() == [0, 1]
    played, expected = (
        offbench.evaluate(each, 1, env="CartPole-v1")["returns"]
        for each in (file, lambda obs: obs[2] + obs[3] > 0)
    )
    assert played == expected
    with pytest.raises(InputError, match="chose 2, and the actions of CartPole-v1 run from 0 to 1"):
        offbench.evaluate(saved(chooser([[0, 0, 0], [0, 0, 0], [0, -1, 1], [0, 0, 0]])), env="CartPole-v1")
    with pytest.raises(InputError, match=r"continuous actions of width 2, where .* 2 choices are needed"):
        offbench.evaluate(saved(linear(np.ones((4, 2), np.float32))), env="CartPole-v1")


def test_actions_outside_the_bounds_are_clipped_with_one_note(caplog):
    push = model([node("Add", ["obs", "w"], ["y"])], [value("obs", [1, 1])], [value("y")], w=np.float32(5))
    assert offbench.evaluate(saved(push), 2, env="Sum-v0")["returns"] == [8, 8]
    assert caplog.text.count("is clipped") == 1


def test_a_graph_that_samples_repeats_for_a_seed():
    sampler = node("RandomUniformLike", ["obs"], ["y"])
    file = saved(model([sampler], [value("obs", ["batch", 1])], [value("y")]))
    rows, again, other = (offbench.collect("Sum-v0", file, 16, seed=seed) for seed in (0, 0, 1))
    assert rows.fingerprint == again.fingerprint != other.fingerprint
    assert len(np.unique(rows.actions)) == 16


def outside():
    Path("weights.bin").write_bytes(DAMPER.tobytes())
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3, 1], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def external_weight():
    graph = linear()
    graph.graph.initializer[0].CopyFrom(outside())
    return graph


def external_sparse_weight():
    graph, places = linear(), numpy_helper.from_array(np.arange(3))
    graph.graph.sparse_initializer.append(helper.make_sparse_tensor(outside(), places, [3, 1]))
    return graph


def external_constant():
    return [node("Constant", [], ["c"], value=outside()), node("MatMul", ["obs", "c"], ["y"])]


def in_a_branch(inner):
    branch = helper.make_graph(inner, "branch", [], [value("y")])
    choice = node("If", ["yes"], ["action"], then_branch=branch, else_branch=branch)
    return model([choice], [OBS], [value("action")], yes=True)


def custom(domain):
    return [node("Act", ["obs"], ["y"], domain=domain)]


def identity(*inputs):
    return model([node("Identity", [inputs[0].name], ["y"])], inputs, [value("y")])


def noted(text):
    graph = linear()
    graph.metadata_props.add(key="offbench", value=text)
    return graph


REFUSED = {
    "an external weight": (external_weight, "another file"),
    "an external sparse weight": (external_sparse_weight, "another file"),
    "an external attribute": (lambda: model(external_constant(), [OBS], [value("y")]), "another file"),
    "external data in a subgraph": (lambda: in_a_branch(external_constant()), "another file"),
    "external data in a function": (lambda: in_a_function(external_constant()), "another file"),
    "a custom operator": (lambda: model(custom("ai.onnx.contrib"), [OBS], [value("y")]), "custom operator"),
    "one in a subgraph": (lambda: in_a_branch(custom("com.microsoft")), "custom operator"),
    "one named as a function": (lambda: in_a_function([], "com.microsoft"), "custom operator"),
    "unknown inputs": (lambda: identity(OBS, value("state", [1, 8])), r"inputs \['obs', 'state'\]"),
    "images": (lambda: identity(value("pixels", [1, 3, 8, 8])), r"shape \[1, 3, 8, 8\]"),
    "no width": (lambda: identity(value("obs", ["batch", "width"])), "a fixed width"),
    "mixed rows": (lambda: model([node("ReduceSum", ["obs"], ["y"])], [OBS], [value("y")]), "one row"),
    "a lost memory": (lambda: identity(value("observation", [1, 3]), value("memory", [1, 2])), "next_memory"),
    "a newer format": (lambda: noted('{"format": 2}'), "Upgrade offbench"),
    "a damaged note": (lambda: noted('{"format": 1}'), "metadata .* is damaged"),
}


@pytest.mark.parametrize(("make", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        offbench.load_policy(saved(make()))


def test_a_file_that_is_missing_damaged_or_needs_the_extra(cli, monkeypatch):
    line = "evaluate policy.onnx --env Pendulum-v1"
    assert "does not exist" in cli(line, status=2).stderr
    for content in (b"", b"not a graph", linear().SerializeToString()[:-20]):
        Path("policy.onnx").write_bytes(content)
        assert "Export the policy again" in cli(line, status=2).stderr
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install '.[onnx]'" in cli(line, status=2).stderr
