"""A policy's return as the mean of whole rollouts in a dynamics ensemble.

Every candidate has the same starts and the same noise, and each rollout keeps to one member.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.cache import fitted_state
from offbench.dynamics.config import DynamicsConfig, RolloutConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.rollouts import CHUNK_ROWS, termination_rule
from offbench.dynamics.support import Support
from offbench.engine.engine import Engine
from offbench.evaluation.estimation.neighbours import MOST_QUERIES, Neighbours
from offbench.evaluation.estimation.problem import NEGLIGIBLE, Problem, Returns
from offbench.nets.axes import load_slot
from offbench.nets.noise import Noise, Stream
from offbench.policies.runner import Runner
from offbench.tasks.termination import RULES

STEPS_PER_CANDIDATE, ROLLOUT_LIMITS = 100_000, (100, 4000)
FIT_EPOCHS, FIT_LIMITS = 50, (1500, 20_000)
ERROR_SHARE = 0.1


def default_dynamics(dataset: Dataset) -> DynamicsConfig:
    """A short fit whose rate decays, since whole rollouts need the lowest error that the time allows."""
    ends, others = (dataset.rewards[rows] for rows in (dataset.terminated, ~dataset.terminated))
    # The ensemble would miss or blur a reward that only terminals pay, such as a goal's.
    pays_apart = len(ends) and len(others) and not others.min() <= ends.mean() <= others.max()
    has_rule = dataset.task and dataset.task.termination in RULES
    return DynamicsConfig(
        members=5,
        elites=5,
        lr=3e-3,
        lr_decay=True,
        max_updates=int(np.clip(FIT_EPOCHS * len(dataset) // DynamicsConfig.batch_size, *FIT_LIMITS)),
        standardize=True,
        learn_termination=bool(pays_apart or (len(ends) and not has_rule)),
    )


def fit_model(
    problem: Problem, config: DynamicsConfig, engine: Engine, advance: Callable[[int], None]
) -> BaseDynamics:
    data = problem.fitted
    model = build_dynamics(config, data.observation_dim, data.action_dim, [problem.seed])
    load_slot(model, 0, fitted_state(data, config, problem.seed, engine, advance)[0])
    return engine.adopt(model)


@torch.no_grad()
def noisy_columns(model: BaseDynamics, held_out: Dataset) -> Tensor:
    """Which state columns have noise of their own, which rollouts must draw.

    A member's deviation also covers its error, and drawing that would shake a robot that nothing shakes.
    Unlike noise, error carries over from step to step, and the members disagree by it.
    """
    rows = np.flatnonzero(held_out.has_next_observation & ~held_out.terminated)[: MOST_QUERIES * 3]
    follows = torch.tensor(np.diff(held_out.timestep[rows]) == 1)
    if not follows.any():
        return torch.ones(held_out.observation_dim, dtype=torch.bool)
    columns = (held_out.observations, held_out.actions, held_out.next_observations)
    obs, action, next_obs = (torch.tensor(each[rows], device=model.elites.device) for each in columns)
    mean, std = (model.of_elites(each)[0, ..., :-1] for each in model.predict(obs, action))
    residual, spread = ((each / std.mean(0)).cpu() for each in (next_obs - obs - mean.mean(0), mean.std(0)))
    carried, disagreement = (residual[1:] * residual[:-1])[follows].mean(0), spread.square().mean(0)
    return ~(torch.minimum(carried, disagreement) > ERROR_SHARE * residual.square().mean(0))


class ModelEstimator:
    """Tensors are `[candidate, rollout, ...]`, on the CPU, where the policies act."""

    def __init__(self, problem: Problem, config: DynamicsConfig, model: BaseDynamics) -> None:
        self.problem, self.model, self.members = problem, model, config.elites
        self.support = Support.of(model, config, [problem.fitted], [problem.seed])
        self.rule = termination_rule(problem.fitted, RolloutConfig(dynamics=config))[0]
        self.rollouts = int(np.clip(STEPS_PER_CANDIDATE // problem.horizon, *ROLLOUT_LIMITS))
        self.rollouts = self.members * max(2, self.rollouts // self.members)
        self.elite = model.elites[0].cpu().repeat_interleave(self.rollouts // self.members)
        self.is_noisy = noisy_columns(model, problem.held_out)
        self.limits = self.support.low[0].cpu(), self.support.high[0].cpu()
        self.reward_limits = float(problem.fitted.rewards.min()), float(problem.fitted.rewards.max())

    @torch.no_grad()
    def __call__(
        self, policies: Sequence[Runner], neighbours: Neighbours, advance: Callable[[int], None]
    ) -> list[Returns]:
        problem, stream = self.problem, Stream([self.problem.seed], "estimation rollouts")
        starts = np.resize(problem.starts, (self.rollouts, problem.starts.shape[1]))
        obs = torch.tensor(starts).repeat(len(policies), 1, 1)
        # Where ends are learned, a rollout goes on with the weight of its chance to have lasted.
        alive, reward = torch.ones(obs.shape[:2]), torch.zeros(obs.shape[:2])
        total = torch.zeros(obs.shape[:2], dtype=torch.float64)
        watched_per_step, visits = min(self.rollouts, -(-MOST_QUERIES // problem.horizon)), []
        for policy in policies:
            policy.reset("estimation")
        for step in range(problem.horizon):
            lanes = zip(policies, obs.split(1), reward.split(1), strict=True)
            action = problem.applied(torch.cat([policy(own, earned) for policy, own, earned in lanes]))
            next_obs, reward, ending, is_unsure = self._step(obs, action, alive > 0, stream.at(step))
            weight = problem.discount**step * alive
            total += weight * reward
            watched = stream.at(step).fork().integers(self.rollouts, watched_per_step)[0]
            visits.append([each[:, watched] for each in (obs, action, is_unsure, weight)])
            obs, alive = next_obs, alive * (1 - ending)
            alive = torch.where(alive < NEGLIGIBLE, 0, alive)
            advance(1)
            if not alive.any():
                break
        by_candidate = zip(total, *(torch.cat(each, 1) for each in zip(*visits, strict=True)), strict=True)
        return [self._summary(neighbours, *each) for each in by_candidate]

    def _step(
        self, obs: Tensor, action: Tensor, running: Tensor, noise: Noise
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The next states, the expected rewards, the chances of an end, and where the model is unsure."""
        shared = self.elite.expand_as(running), (self.is_noisy * noise.normal(*obs.shape[1:])).expand_as(obs)
        size, device = CHUNK_ROWS[self.model.elites.device.type], self.model.elites.device
        chunks = zip(*(each[running].split(size) for each in (obs, action, *shared)), strict=True)
        parts = [self._predict(*(each.to(device) for each in chunk)) for chunk in chunks]
        results = obs.clone(), torch.zeros(running.shape), torch.zeros(running.shape), ~running
        for result, values in zip(results, zip(*parts, strict=True), strict=True):
            result[running] = torch.cat(values).cpu()
        # A rollout that has left the data stays finite, and counts as off the data from there on.
        results[0].nan_to_num_().clamp_(*self.limits)
        return results

    def _predict(
        self, obs: Tensor, action: Tensor, elite: Tensor, normal: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        mean, std = self.model.predict(obs, action)
        own_mean, own_std = (
            each[0, elite, torch.arange(len(obs), device=obs.device)] for each in (mean, std)
        )
        next_obs = obs + own_mean[:, :-1] + own_std[:, :-1] * normal
        reward = own_mean[:, -1].clamp(*self.reward_limits)
        is_unsure = self.support.leaves(next_obs, mean, std)[0]
        if self.rule:
            ending = self.rule(next_obs).float()
        else:
            ending, last_reward = (each[0] for each in self.model.ending(obs, action))
            reward = reward.lerp(last_reward.clamp(*self.reward_limits), ending)
            is_unsure &= ending < 0.5  # The ensemble has seen no terminal row, and has no say in one.
        return next_obs, reward, ending, is_unsure

    def _summary(
        self,
        neighbours: Neighbours,
        total: Tensor,
        obs: Tensor,
        action: Tensor,
        is_unsure: Tensor,
        weight: Tensor,
    ) -> Returns:
        by_member, counts = total.view(self.members, -1).numpy(), weight > 0
        is_off = is_unsure[counts] | neighbours.are_far(obs[counts], action[counts])
        return Returns(
            by_member.mean(1),
            by_member.var(1, ddof=1).mean() / by_member.shape[1],
            float((is_off * weight[counts]).sum() / weight.sum()),
        )
