"""Steps captured as CUDA graphs, many to a launch, and the check that they compute what eager steps do."""

import gc
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from offbench.engine.conditions import no_collection
from offbench.engine.stepping import Outputs, Runner, Stepper, effects, rehearsal

Capture = Callable[[Callable[[], Outputs]], Callable[[], Outputs]]
"""Records a function's kernels without running them, and returns a function that replays them."""

STEPS_PER_LAUNCH = 20
TOLERANCE = 0.1
"""Adam magnifies rounding in tiny gradients, whereas a stale input or a lost write is an error of order 1."""


def cuda_capture(device: torch.device) -> Capture:
    # A stream of their own, since freeing a graph also frees its stream's cuBLAS workspace.
    pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    def capture(function: Callable[[], Outputs]) -> Callable[[], Outputs]:
        graph = torch.cuda.CUDAGraph()
        gc.collect()
        # The outer stream context restores the current stream even when a capture fails.
        with (
            no_collection(),  # Freeing an earlier graph in the middle of a capture would spoil it.
            torch.cuda.device(device),
            torch.cuda.stream(stream),
            torch.cuda.graph(graph, pool, stream),
        ):
            outputs = function()

        def replay() -> Outputs:
            graph.replay()
            # The graphs share one pool, so the next replay may overwrite these.
            return {name: tensor.clone() for name, tensor in outputs.items()}

        return replay

    return capture


class CapturedStepper:
    """Launches whole blocks of steps, and single steps up to a block's start and after its end."""

    def __init__(self, stepper: Stepper, capture: Capture) -> None:
        self.stepper, self.period = stepper, len(stepper.ticks)
        self.block_steps = self.period * max(1, STEPS_PER_LAUNCH // self.period)
        self.singles = [capture(tick) for tick in stepper.ticks]
        self.block = capture(lambda: stepper.advance(0, self.block_steps))

    def __call__(self, start: int, stop: int) -> Outputs:
        self.stepper.number.fill_(start)
        outputs: Outputs = {}
        while start < stop:
            if start % self.period == 0 and stop - start >= self.block_steps:
                outputs |= self.block()
                start += self.block_steps
            else:
                start += 1
                outputs |= self.singles[start % self.period]()
        return outputs


def capture_checked(stepper: Stepper, eager: Runner, state: Sequence[Tensor], capture: Capture) -> Runner:
    """Capture `stepper`, and raise unless every graph has the effects that `eager` has."""
    with rehearsal(state):
        stepper(0, len(stepper.ticks))  # Libraries allocate on first use, which a capture forbids.
        captured = CapturedStepper(stepper, capture)
    steps = captured.block_steps + captured.period
    expected, found = (effects(runner, state, steps) for runner in (eager, captured))
    for theirs, ours in zip(expected, found, strict=True):
        if (ours - theirs).norm() > TOLERANCE * theirs.norm() + 1e-6:
            raise RuntimeError(f"its first {steps} steps differ from eager ones")
    return captured
