"""A job's parts for one stack of seeds, built and ready to step."""

from collections.abc import Callable, Iterator, Sequence

from torch import nn

from offbench.dynamics.ensemble import Ensemble
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs
from offbench.training.checkpoints import State
from offbench.training.job import Job
from offbench.training.loop import run_phases
from offbench.training.plan import fit_scalings, plan_phases
from offbench.training.policy import StackPolicy


class Learner:
    def __init__(
        self,
        job: Job,
        seeds: tuple[int, ...],
        engine: Engine,
        fit_dynamics: Callable[[DynamicsConfig], Ensemble],
    ) -> None:
        self.engine = engine
        self.agent = engine.adopt(job.build_agent(seeds))
        scaling = fit_scalings(job, seeds).to(engine.device)
        self.policy = StackPolicy(self.agent, scaling, job.dataset.observation_layout)
        self.phases = plan_phases(job, self.agent, scaling, engine, fit_dynamics)
        self.state = State(self.agent, nn.ModuleList(each for phase in self.phases for each in phase.sources))

    def run(self, step: int, pause_every: Sequence[int]) -> Iterator[tuple[int, Outputs]]:
        return run_phases(self.agent, self.phases, self.engine, step, pause_every)
