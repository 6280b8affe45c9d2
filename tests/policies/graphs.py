"""ONNX files as other libraries write them, made by hand."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
DAMPER = np.array([[0], [0], [-0.25]], np.float32)
node = helper.make_node


def value(name, shape=None, kind=FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def model(nodes, inputs, outputs, functions=(), **weights):
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    domains = {each.domain for each in nodes} - {""}
    return helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, tensors),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17), *(helper.make_opsetid(each, 1) for each in domains)],
        functions=functions,
    )


def linear(weights=DAMPER, batch=("batch",), kind=FLOAT):
    inputs = [value("input_0", [*batch, len(weights)], kind)]
    return model([node("MatMul", ["input_0", "w"], ["y"])], inputs, [value("y", kind=kind)], w=weights)


def saved(graph, name="policy.onnx"):
    Path(name).write_bytes(graph.SerializeToString())
    return name
