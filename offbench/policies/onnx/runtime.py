"""An ONNX graph in onnxruntime, which is let run standard operators only, and read no other file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import torch

from offbench.errors import InputError
from offbench.extras import import_extra

STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# How the domains of onnxruntime's own further operators begin. Some of those load libraries or call Python.
RUNTIME_DOMAINS = ("com.m", "org.pytorch")
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")
ONLY_FATAL_LOGS = 4


def import_onnx() -> tuple[ModuleType, ModuleType]:
    """onnx and onnxruntime."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or importing it would report to Microsoft.
    onnx, runtime = (import_extra(name, "onnx", "An ONNX policy") for name in ("onnx", "onnxruntime"))
    return onnx, runtime


class Graph:
    """`name` stands for it in messages."""

    def __init__(self, content: bytes, name: str) -> None:
        onnx, self._runtime = import_onnx()
        self.name = name
        with self._blamed("is damaged, or not an ONNX file"):
            self.model = onnx.ModelProto.FromString(content)
        parts = list(_messages(self.model))
        nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
        self._refuse_external_data([part for part in parts if isinstance(part, onnx.TensorProto)])
        self._refuse_custom_operators(nodes)
        self.is_random = any(node.op_type.startswith(RANDOM_OPERATORS) for node in nodes)
        self.start(seed=0)
        self.inputs = {each.name: each for each in self._session.get_inputs()}
        self.outputs = [each.name for each in self._session.get_outputs()]

    def start(self, seed: int) -> None:
        """A new session, whose random operators begin from `seed`."""
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), ONLY_FATAL_LOGS
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._runtime.set_seed(seed)
        with self._blamed("cannot be loaded by onnxruntime"):
            self._session = self._runtime.InferenceSession(
                self.model.SerializeToString(),
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=False,
                read_config_from_model=False,
            )

    def run(self, outputs: Sequence[str], inputs: Mapping[str, np.ndarray]) -> list[Any]:
        with self._blamed("failed in onnxruntime"):
            return self._session.run(outputs, inputs)

    def _refuse_external_data(self, tensors: Sequence[Any]) -> None:
        if any(tensor.data_location == tensor.EXTERNAL or tensor.external_data for tensor in tensors):
            raise InputError(
                f"{self.name} keeps weights in another file, and offbench reads no file that a policy names. "
                "Export it with external_data=False. If you trust it, onnx.save(onnx.load(OLD), NEW) joins "
                "them."
            )

    def _refuse_custom_operators(self, nodes: Sequence[Any]) -> None:
        functions = {
            (function.domain, function.name)
            for function in self.model.functions
            if not function.domain.startswith(RUNTIME_DOMAINS)
        }
        for node in nodes:
            if node.domain not in STANDARD_DOMAINS and (node.domain, node.op_type) not in functions:
                raise InputError(
                    f"{self.name} uses the custom operator {node.op_type!r} of {node.domain!r}, and a file "
                    "cannot name code to run. Export it with standard ONNX operators only."
                )

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        """The errors of protobuf and onnxruntime have no closer common class than Exception."""
        try:
            yield
        except Exception as error:
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"{self.name} {what} ({cause}). Export the policy again.") from None


def _messages(message: Any) -> Iterator[Any]:
    """Every part of a protobuf message, and so whatever subgraphs, functions and attributes hold."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(part)
