"""The one training loop."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from offbench.agents.base import Agent
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs, Runner
from offbench.nets.axes import mean_per_seed
from offbench.nets.noise import Stream
from offbench.training.phase import Phase


def prepare_updates(agent: Agent, phase: Phase, engine: Engine) -> Runner:
    """Give the engine sampling and one update, as one static function."""
    sampling = Stream(agent.setup.seeds, "sampling", engine.device)
    updates = Stream(agent.setup.seeds, "updates", engine.device)

    def step(number: Tensor, tick: int) -> Outputs:
        metrics = agent.update(phase.sample(sampling.at(number)), updates.at(number), tick)
        return {name: mean_per_seed(values.detach()) for name, values in metrics.items()}

    return engine.prepare(step, list(agent.state_dict().values()), agent.period)


def run_phases(
    agent: Agent, phases: Sequence[Phase], engine: Engine, step: int, pause_every: Sequence[int]
) -> Iterator[tuple[int, Outputs]]:
    """Train on from `step`. Yield the step and the latest metrics at each pause and each phase's end."""
    end = 0
    metrics: Outputs = {}
    for phase in phases:
        begin, end = end, end + phase.steps
        run = prepare_updates(agent, phase, engine)
        while step < end:
            stops = [end, *(_next_multiple(step, period) for period in pause_every)]
            for source in phase.sources:
                if (step - begin) % source.period == 0:
                    source.refresh(step)
                metrics |= source.metrics()
                stops.append(begin + _next_multiple(step - begin, source.period))
            metrics |= run(step, min(stops))
            step = min(stops)
            yield step, metrics


def _next_multiple(step: int, period: int) -> int:
    return (step // period + 1) * period
