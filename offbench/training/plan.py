"""From a job to the phases that train it."""

from collections.abc import Callable
from functools import partial

from offbench.agents.base import Agent, TDConfig
from offbench.dynamics.ensemble import Ensemble
from offbench.dynamics.rollouts import World, termination_rule
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.engine import Engine
from offbench.replay.rows import pack_dataset
from offbench.replay.sampler import Sampler
from offbench.replay.scaling import Scaling, action_scaling, fit_scaling, stack_scalings
from offbench.replay.stores import SharedRows
from offbench.settings import share_of
from offbench.training.imagination import ModelRollouts
from offbench.training.job import Job
from offbench.training.phase import Phase
from offbench.training.policy import exploring


def fit_scalings(job: Job, seeds: tuple[int, ...]) -> Scaling:
    dataset = job.dataset
    actions = (job.experiment.action_bounds, dataset.discrete)
    if not job.config.normalize:
        return stack_scalings([action_scaling(dataset.observation_dim, *actions)] * len(seeds))
    # A simulator's near-constant columns hold numerical noise, which the published offset rightly mutes.
    fit = partial(fit_scaling, any_units=dataset.task is None)
    if not job.experiment.holdout:
        return stack_scalings([fit(dataset.observations, *actions)] * len(seeds))
    return stack_scalings([fit(job.seen(seed).observations, *actions) for seed in seeds])


def plan_phases(
    job: Job,
    agent: Agent,
    scaling: Scaling,
    engine: Engine,
    fit_dynamics: Callable[[DynamicsConfig], Ensemble],
) -> list[Phase]:
    seeds, size, steps = agent.setup.seeds, job.config.batch_size, job.experiment.steps
    discount = job.config.discount if isinstance(job.config, TDConfig) else 1.0
    real = SharedRows(pack_dataset(job.dataset).to(engine.device), [job.sampled_rows(seed) for seed in seeds])
    if job.imagination is None:
        return [Phase(steps, Sampler([(real, size)], scaling, discount))]

    model = fit_dynamics(job.imagination.dynamics)
    world = World(
        model, exploring(agent, scaling), scaling, termination_rule(job.dataset)[0], job.imagination
    )
    source = ModelRollouts(world, real, seeds, engine)
    real_rows = share_of(size, job.imagination.real_ratio)
    sampler = Sampler([(real, real_rows), (source.ring, size - real_rows)], scaling, discount)
    return [Phase(steps, sampler, (source,))]
