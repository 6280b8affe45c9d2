"""From a job to its rows on the device, and to the phase that trains on them offline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from offbench.agents.base import Agent, TDConfig
from offbench.dynamics.ensemble import Ensemble
from offbench.dynamics.rollouts import World, largest_discrepancy, termination_rule
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.engine import Engine
from offbench.nets.noise import Noise
from offbench.replay.priorities import Priorities
from offbench.replay.rows import pack_dataset
from offbench.replay.sampler import Part, Sampler
from offbench.replay.scaling import Scaling, action_scaling, fit_scaling, stack_scalings
from offbench.replay.stores import EPISODE_STRIDE, NOWHERE, SharedRows, Store
from offbench.replay.views import Fields, Sequences, Transitions
from offbench.schedule import Schedule
from offbench.training.imagination import ModelRollouts
from offbench.training.job import Job
from offbench.training.phase import Phase
from offbench.training.policy import exploring
from offbench.training.recipe import Recipe

FitDynamics = Callable[[DynamicsConfig], Ensemble]


def fit_scalings(job: Job, seeds: tuple[int, ...]) -> Scaling:
    dataset = job.dataset
    actions = (job.experiment.action_bounds, dataset.discrete)
    if not job.recipe.config.normalize:
        return stack_scalings([action_scaling(dataset.observation_dim, *actions)] * len(seeds))
    # A simulator's near-constant columns hold numerical noise, which the published offset rightly mutes.
    fit = partial(fit_scaling, any_units=dataset.task is None)
    if not job.experiment.holdout:
        return stack_scalings([fit(dataset.observations, *actions)] * len(seeds))
    return stack_scalings([fit(job.seen(seed).observations, *actions) for seed in seeds])


def offline_phase(
    job: Job,
    agent: Agent,
    real: SharedRows,
    view: Transitions,
    engine: Engine,
    fit_dynamics: FitDynamics | None,
) -> Phase:
    recipe, seeds, steps = job.recipe, agent.setup.seeds, job.experiment.steps
    parts = [real_part(job, real, recipe.real_rows)]
    if (settings := recipe.imagination) is None:
        return Phase(steps, sampler(job, parts, view))

    assert fit_dynamics
    model, largest = fit_dynamics(settings.dynamics), None
    if settings.halt:
        used = torch.from_numpy(np.stack([~job.held_out(seed) for seed in seeds]))
        largest = largest_discrepancy(model, job.dataset, used)
    policy = exploring(agent, view.scaling)
    world = World(model, policy, view.scaling, termination_rule(job.dataset)[0], settings, largest)
    source = ModelRollouts(world, real, seeds, steps, engine)
    parts.append(Part(source.ring, recipe.config.batch_size - recipe.real_rows))
    draws = partial(model_draws, world, agent.model_draws) if "imagined_next_obs" in agent.needs else None
    return Phase(steps, replace(sampler(job, parts, view), extend=draws), {"rollouts": source})


def real_part(job: Job, store: Store, size: int) -> Part:
    """With priorities if the agent asks for them, and the rows that are there already admitted."""
    config, counts = job.recipe.config, store.count()
    if not (isinstance(config, TDConfig) and config.prioritized and size):
        return Part(store, size)
    priorities = Priorities(len(counts), store.size, config.priority_exponent, counts.device)
    indices = store.nth(
        torch.minimum(torch.arange(int(counts.max()), device=counts.device), counts - 1).clamp(min=0)
    )
    for slot, index in enumerate(indices):
        for chunk in index[: int(counts[slot])].split(2**16):
            priorities.admit(slot, chunk)
    return Part(store, size, priorities)


def sampler(job: Job, parts: list[Part], view: Transitions) -> Sampler:
    config = job.recipe.config
    beta = Schedule.parse(config.priority_beta if isinstance(config, TDConfig) else 0, job.updates)
    return Sampler([part for part in parts if part.size], view, beta)


def view_for(recipe: Recipe, agent: Agent, scaling: Scaling) -> Transitions:
    config = recipe.config
    discount, n_step = (config.discount, config.n_step) if isinstance(config, TDConfig) else (1.0, 1)
    kind = Sequences if agent.context else Transitions
    return kind(scaling, discount, agent.context or n_step, *recipe.reward_transform, agent.needs)


@torch.no_grad()
def model_draws(world: World, draws: int, fields: Fields, noise: Noise) -> Fields:
    scaling = world.scaling
    obs, action = scaling.raw_observation(fields["obs"]), scaling.raw_action(fields["action"])
    drawn = world.model.draw_next_obs(obs, action, noise, draws)
    return {"imagined_next_obs": scaling.observation(drawn.flatten(1, 3)).view_as(drawn)}


def dataset_rows(job: Job, seeds: tuple[int, ...], view: Transitions, device: torch.device) -> SharedRows:
    dataset, place = job.dataset, None
    extras: dict[str, np.ndarray] = {}
    if "next_action" in view.needs:
        extras |= {"next_action": dataset.next_actions, "has_next_action": dataset.has_next_action}
    if "return_to_go" in view.needs:
        extras["return_to_go"] = dataset.outcomes.return_to_go(view.discount, *job.recipe.reward_transform)
    if view.steps > 1 or "timestep" in view.needs:
        place = np.where(job.usable, dataset.episode * EPISODE_STRIDE + dataset.timestep, NOWHERE)
    rows = [job.sampled_rows(seed) for seed in seeds]
    return SharedRows(pack_dataset(dataset).to(device), rows, place, extras)
