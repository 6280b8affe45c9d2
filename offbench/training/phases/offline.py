"""The phase that trains on a dataset's rows, and on any rollouts from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.rollouts import ModelEnv, largest_discrepancy, termination_rule
from offbench.dynamics.support import Support
from offbench.engine.engine import Engine
from offbench.experiment.config import Trial
from offbench.nets.noise import Noise
from offbench.policies.module import PolicyModule
from offbench.replay.derived import WeightedRows
from offbench.replay.sampler import Part
from offbench.replay.stores import SharedRows
from offbench.replay.views import Fields, Transitions
from offbench.training.phases.batches import by_dataset, real_part, sampler
from offbench.training.phases.exploitation import ExploitationCheck
from offbench.training.phases.phase import Phase
from offbench.training.phases.rollouts import ModelRollouts, rollout_settings


def offline_phase(
    trials: Sequence[Trial],
    policy: PolicyModule,
    real: SharedRows,
    view: Transitions,
    engine: Engine,
    dynamics: BaseDynamics | None,
) -> Phase:
    config, agent = trials[0].config, policy.agent
    settings, steps = config.settings, config.experiment.steps
    if settings.weighting.is_on:
        real = WeightedRows(real, [trial.log_weights() for trial in trials])
    parts = [real_part(settings, real, settings.real_rows)]
    if (rollouts := settings.rollouts) is None:
        return Phase(steps, sampler(config, parts, view))

    assert dynamics
    largest = None
    if rollouts.halt:
        used = torch.from_numpy(np.stack([~trial.held_out() for trial in trials]))
        largest = largest_discrepancy(dynamics, [each.observed for each in by_dataset(trials)], used)
    rule = termination_rule(config.dataset, rollouts)[0]
    env = ModelEnv(
        dynamics, policy.explore, view.scaling, rule, rollout_settings(trials, engine.device), largest
    )
    source = ModelRollouts(env, real, agent.setup.seeds, steps, engine)
    parts.append(Part(source.ring, settings.agent.batch_size - settings.real_rows))
    draws = partial(_model_draws, env, agent.model_draws) if agent.traits().draws_from_model else None
    datasets = (trial.training_data() for trial in trials)
    support = Support.of(dynamics, rollouts.dynamics, datasets, agent.setup.seeds)
    sources = {"rollouts": source, "exploitation": ExploitationCheck(trials, policy, source, support)}
    return Phase(steps, replace(sampler(config, parts, view), extend=draws), sources)


@torch.no_grad()
def _model_draws(env: ModelEnv, draws: int, fields: Fields, noise: Noise) -> Fields:
    obs, action = env.scaling.raw_observation(fields["obs"]), env.scaling.raw_action(fields["action"])
    drawn = env.model.draw_next_obs(obs, action, noise, draws)
    return {"imagined_next_obs": env.scaling.observation(drawn.flatten(1, 3)).view_as(drawn)}
