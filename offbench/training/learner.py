"""The one training loop, on an agent and phases that are built for a stack of trials. It writes no file."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from offbench.dynamics.base import BaseDynamics
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs, Runner
from offbench.errors import TrainingError
from offbench.experiment.config import Trial, build_agent
from offbench.nets.axes import mean_per_seed
from offbench.nets.network import Network
from offbench.nets.noise import Stream
from offbench.policies.module import PolicyModule
from offbench.training.checkpoints import TrainingState
from offbench.training.phases.batches import dataset_rows, fit_scalings, transitions
from offbench.training.phases.offline import offline_phase
from offbench.training.phases.online import online_phase
from offbench.training.phases.phase import Phase
from offbench.training.process_group import ALONE, POLL_EVERY, ProcessGroup


class Learner:
    def __init__(
        self,
        trials: Sequence[Trial],
        engine: Engine,
        dynamics: BaseDynamics | None = None,
        group: ProcessGroup = ALONE,
    ) -> None:
        """`dynamics` is the fitted model of a run with offline rollouts."""
        config, settings = trials[0].config, trials[0].config.settings
        self.engine, self.group = engine, group
        self.agent = agent = engine.adopt(build_agent(trials, engine.device))
        for network in agent.modules():
            if isinstance(network, Network) and group.size > 1:
                network.share = group.average
        scaling = fit_scalings(trials).to(engine.device)
        self.policy = PolicyModule(agent, scaling, config.dataset.column_names)

        view = agent.batch_view(transitions(trials, scaling), config.observed.task)
        real = dataset_rows(trials, view, engine.device) if settings.has_data else None
        self.phases = []
        if real and config.experiment.steps:
            self.phases.append(offline_phase(trials, self.policy, real, view, engine, dynamics))
        if config.experiment.online_steps:
            self.phases.append(online_phase(trials, self.policy, real, view, engine, group))
        self.sources = {name: source for phase in self.phases for name, source in phase.sources.items()}
        priorities = nn.ModuleList(each for phase in self.phases for each in phase.sample.priorities)
        self.state = TrainingState(
            trials, self.policy, nn.ModuleDict({**self.sources, "priorities": priorities})
        )

    def run(self, step: int, pause_every: Sequence[int]) -> Iterator[int]:
        """Train on from `step`, and yield the step at each pause and at each phase's end."""
        end, earlier_updates = 0, self.state.trials[0].config.experiment.earlier_updates
        for phase in self.phases:
            begin, end, update = end, end + phase.steps, None
            while step < end:
                stops = [end, *(_next_multiple(step, period) for period in (POLL_EVERY, *pause_every))]
                for source in phase.sources.values():
                    since = step - begin - source.start
                    if since >= 0 and since % source.period == 0:
                        self.state.metrics.update(source.refresh(step - begin) or {})
                    stops.append(begin + source.start + max(0, _next_multiple(since, source.period)))
                done, due = (earlier_updates + phase.updates_by(each - begin) for each in (step, min(stops)))
                if due > done:
                    update = update or self.prepare_updates(phase)
                    self.state.metrics.update(update(done, due))
                step = min(stops)
                yield step
            earlier_updates += phase.updates_by(phase.steps)

    def prepare_updates(self, phase: Phase) -> Runner:
        """Give the engine sampling and one update, as one static function."""
        agent, sample = self.agent, phase.sample
        sampling, updates = (
            Stream(agent.setup.seeds, name, self.engine.device, self.group.rank)
            for name in ("sampling", "updates")
        )

        def step(number: Tensor, tick: int) -> Outputs:
            batch, picks = sample(sampling.at(number), number)
            metrics = agent.update(batch, updates.at(number), tick)
            if sample.priorities:
                if "td_error" not in metrics:
                    raise TrainingError("Prioritized replay needs `update` to return each row's td_error.")
                sample.reprioritize(picks, metrics["td_error"])
            return {name: mean_per_seed(values.detach()) for name, values in metrics.items()}

        state = [tensor for part in (agent, *sample.priorities) for tensor in part.state_dict().values()]
        return self.engine.prepare(step, state, agent.period, agent.distinct_ticks)

    def failures(self) -> dict[int, str]:
        """By slot, the reason of the first source that gave up."""
        return {
            slot: why for source in reversed(self.sources.values()) for slot, why in source.failures.items()
        }

    def has_finite_weights(self) -> list[bool]:
        weights, slots = self.agent.parameters(), len(self.state.trials)
        return torch.stack([each.isfinite().reshape(slots, -1).all(1) for each in weights]).all(0).tolist()

    def source_metrics(self, slot: int) -> dict[str, float]:
        return {
            name: value for source in self.sources.values() for name, value in source.metrics(slot).items()
        }

    def warnings(self, slot: int, step: int, metrics: Mapping[str, float]) -> dict[str, str]:
        return dict(filter(None, (source.warning(slot, step, metrics) for source in self.sources.values())))

    def close(self) -> None:
        for source in self.sources.values():
            source.close()


def _next_multiple(step: int, period: int) -> int:
    return (step // period + 1) * period
