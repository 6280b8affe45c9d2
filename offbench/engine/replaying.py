"""A static step's operations, recorded once and then replayed with no Python and no autograd between them.

The kernels are the eager ones, so the bytes are too. Recording takes under a second and needs no compiler.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from offbench.engine.stepping import Outputs, Runner, Stepper, effects, rehearsal

MEMORY_FORMATS = {torch.contiguous_format: 0, torch.preserve_format: 1}
"""TorchScript knows them by number."""


def replay_checked(stepper: Stepper, eager: Runner, state: Sequence[Tensor]) -> Runner:
    """Record each tick of `stepper`, and raise unless the replays have exactly the effects of `eager`."""
    with rehearsal(state):
        replays = {tick: recorded(tick) for tick in dict.fromkeys(stepper.ticks)}
    stepper.ticks = [replays[tick] for tick in stepper.ticks]
    steps = len(stepper.ticks) + 2
    expected, found = (effects(runner, state, steps, steps) for runner in (eager, stepper))
    if not all(map(torch.equal, expected, found)):
        raise RuntimeError(f"its first {steps} steps differ from eager ones")
    return stepper


def recorded(function: Callable[..., Outputs], *examples: Tensor) -> Callable[..., Outputs]:
    """Run `function` once, and return it for any arguments of these shapes.

    The replay reads and changes the function's other tensors where they are now.
    """
    with _Recorder(examples) as recorder:
        outputs = function(*examples)
    names, script = list(outputs), recorder.script(list(outputs.values()))
    lasting = [tensor.detach() for tensor in recorder.lasting.values()]

    def replay(*arguments: Tensor) -> Outputs:
        # TorchScript's optimizer would fuse kernels, which rounds differently.
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return dict(zip(names, script(*arguments, *lasting), strict=True))

    return replay


class _Recorder(TorchDispatchMode):
    """Writes a TorchScript graph: torch has no other interpreter that needs neither Python nor a compiler."""

    def __init__(self, examples: Sequence[Tensor]) -> None:
        super().__init__()
        self.graph: Any = torch._C.Graph()
        self.lasting: dict[int, Tensor] = {}
        """The tensors that were there before the call, such as weights, and views of those."""
        self._values = WeakIdKeyDictionary()  # Weak, so that recording needs no more memory than a step.
        for tensor in examples:
            self._values[tensor] = self.graph.addInput()

    def script(self, outputs: list[Tensor]) -> Callable[..., list[Tensor]]:
        self.graph.registerOutput(self._value(outputs, torch._C.ListType.ofTensors()))
        return torch._C._create_function_from_graph("step", self.graph)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch would import its compiler, which takes seconds.

    def __torch_dispatch__(self, operator: Any, types: Any, positional: Any = (), named: Any = None) -> Any:
        if torch.Tag.data_dependent_output in operator.tags:
            raise RuntimeError(f"{operator} reads a tensor's value")
        result, schema = operator(*positional, **(named or {})), operator._schema
        if operator.is_view and (id(positional[0]) in self.lasting or positional[0] not in self._values):
            return result
        given = dict(zip((each.name for each in schema.arguments), positional, strict=False)) | (named or {})
        inputs = [
            self._value(given.get(each.name, each.default_value), each.type) for each in schema.arguments
        ]
        node = self.graph.insertNode(self.graph.create(schema.name, inputs, len(schema.returns)))
        results = result if len(schema.returns) > 1 else [result]
        for each, value, declared in zip(results, node.outputs(), schema.returns, strict=False):
            self._bind(each, value.setType(declared.type))
        return result

    def _bind(self, result: Any, value: Any) -> None:
        if isinstance(result, list | tuple):
            node = self.graph.insertNode(self.graph.create("prim::ListUnpack", [value], len(result)))
            for each, unpacked in zip(result, node.outputs(), strict=True):
                self._bind(each, unpacked)
        elif result is not None:
            self._values.setdefault(result, value)

    def _value(self, given: Any, kind: Any) -> Any:
        if isinstance(given, Tensor):
            if given not in self._values:
                self.lasting[id(given)], self._values[given] = given, self.graph.addInput()
            return self._values[given]
        if isinstance(given, bool) and kind == torch._C.NumberType.get():
            given = int(given)  # To TorchScript a truth value is no number.
        if not isinstance(given, list | tuple):
            return self.graph.insertConstant(MEMORY_FORMATS.get(given, given))
        kind = kind.getElementType() if isinstance(kind, torch._C.OptionalType) else kind
        items = [self._value(each, kind.getElementType()) for each in given]
        return (
            self.graph.insertNode(self.graph.create("prim::ListConstruct", items, 1)).output().setType(kind)
        )
