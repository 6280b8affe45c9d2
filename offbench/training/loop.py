"""The one training loop."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from offbench.agents.base import Agent
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs, Runner
from offbench.errors import TrainingError
from offbench.nets.axes import mean_per_seed
from offbench.nets.noise import Stream
from offbench.training.phase import Phase


def prepare_updates(agent: Agent, phase: Phase, engine: Engine, worker: int = 0) -> Runner:
    """Give the engine sampling and one update, as one static function."""
    sampling = Stream(agent.setup.seeds, "sampling", engine.device, worker)
    updates = Stream(agent.setup.seeds, "updates", engine.device, worker)
    sample = phase.sample

    def step(number: Tensor, tick: int) -> Outputs:
        batch, picks = sample(sampling.at(number), number)
        metrics = agent.update(batch, updates.at(number), tick)
        if sample.priorities:
            if "td_error" not in metrics:
                raise TrainingError("Prioritized replay needs `update` to return each row's td_error.")
            sample.reprioritize(picks, metrics["td_error"])
        return {name: mean_per_seed(values.detach()) for name, values in metrics.items()}

    state = [tensor for part in (agent, *sample.priorities) for tensor in part.state_dict().values()]
    return engine.prepare(step, state, agent.period)


def run_phases(
    agent: Agent,
    phases: Sequence[Phase],
    engine: Engine,
    step: int,
    pause_every: Sequence[int],
    worker: int = 0,
) -> Iterator[tuple[int, Outputs]]:
    """Train on from `step`. At each pause and each phase's end, yield the step and any new metrics."""
    end = earlier_updates = 0
    for phase in phases:
        begin, end, run = end, end + phase.steps, None
        while step < end:
            stops = [end, *(_next_multiple(step, period) for period in pause_every)]
            for source in phase.sources.values():
                since = step - begin - source.start
                if since >= 0 and since % source.period == 0:
                    source.refresh(step - begin)
                stops.append(begin + source.start + max(0, _next_multiple(since, source.period)))
            done, due = (earlier_updates + phase.updates_by(each - begin) for each in (step, min(stops)))
            metrics: Outputs = {}
            if due > done:
                run = run or prepare_updates(agent, phase, engine, worker)
                metrics = run(done, due)
            step = min(stops)
            yield step, metrics
        earlier_updates += phase.updates_by(phase.steps)


def _next_multiple(step: int, period: int) -> int:
    return (step // period + 1) * period
