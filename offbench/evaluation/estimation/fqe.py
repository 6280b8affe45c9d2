"""Fitted Q evaluation (Le, Voloshin and Yue, 2019), with all candidates as one stack.

A fresh critic is regressed on r + γ Q'(s', π(s')), and the estimate is its mean at the starts. Each member
weights whole episodes by a bootstrap draw (Kostrikov and Nachum, 2020). The critic also sees how many steps
are left, so that it counts the same steps as a rollout does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data.units import reward_unit
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs
from offbench.errors import InputError
from offbench.evaluation.estimation.neighbours import Neighbours
from offbench.evaluation.estimation.problem import NEGLIGIBLE, Problem, Returns
from offbench.nets.noise import Stream
from offbench.nets.values import Critics
from offbench.policies.runner import Runner
from offbench.replay.scaling import fit_scaling
from offbench.seeding import keyed_generator
from offbench.settings import Count, Positive, Share, Widths

MOST_ROWS, MOST_STARTS, MOST_STACKED, PAUSE_EVERY = 500_000, 5000, 32, 100
UPDATES_PER_STEP, UPDATE_LIMITS = 80, (2000, 20_000)


@dataclass(frozen=True)
class FQEConfig:
    hidden: Widths = (128, 128)
    members: Count = 3
    batch_size: Count = 128
    lr: Positive = 1e-3
    tau: Share = 0.1
    updates: Count | None = None
    """By default, in proportion to the steps that a value has to travel."""

    def updates_for(self, problem: Problem) -> int:
        steps = sum(problem.discount**step for step in range(problem.horizon))
        return self.updates or int(np.clip(UPDATES_PER_STEP * steps, *UPDATE_LIMITS))


class FittedQ:
    """A candidate takes the place of a seed. All have the same first weights and the same batches."""

    def __init__(
        self, problem: Problem, config: FQEConfig, policies: Sequence[Runner], engine: Engine
    ) -> None:
        self.problem, self.config, self.policies, self.engine = problem, config, policies, engine
        data, rng = problem.fitted, keyed_generator(problem.seed, "fitted Q evaluation")
        rows = np.sort(rng.permutation(np.flatnonzero(data.has_target))[:MOST_ROWS])
        if not len(rows):
            raise InputError(f"No row of {data.origin.label} has a next observation. Use more data.")
        self.scaling = fit_scaling(data.observations, data.action_bounds, data.discrete, offset_share=0)
        self.unit = reward_unit(data.rewards)
        # Without terminals every episode has as many steps, so the critic need only learn the deviations.
        self.mean = 0 if data.terminated.any() else float(data.rewards.mean(dtype=np.float64))
        rewards = (data.rewards[rows] - self.mean) / self.unit
        self.limits = min(0, float(rewards.min())), max(0, float(rewards.max()))
        episodes = np.unique(data.episode[rows], return_inverse=True)[1]
        bootstrap = rng.exponential(size=(config.members, episodes.max() + 1))[:, episodes]

        columns = [
            self.scaling.observation(torch.tensor(data.observations[rows])),
            self.scaling.action(torch.tensor(data.actions[rows])),
            torch.tensor(rewards),
            torch.tensor(~data.terminated[rows]),
            torch.tensor(bootstrap.T).float(),
        ]
        self.columns = [each.to(engine.device) for each in columns]
        self.next_obs, self.next_actions = self._pairs(data.next_observations[rows])
        self.stream = Stream([problem.seed], "fitted Q evaluation", engine.device)
        noise = Stream([problem.seed] * len(policies), "initialization").at(0)
        dims = data.observation_dim + 1, self.next_actions.shape[-1]
        critics = Critics(noise, *dims, config.hidden, config.members).with_target()
        self.critics = engine.adopt(critics.with_adam(config.lr, config.updates_for(problem)))
        steps = np.r_[0, np.cumsum(problem.discount ** np.arange(problem.horizon))]
        self.effective_steps = torch.tensor(steps, dtype=torch.float32, device=engine.device)
        self.is_endless = problem.discount**problem.horizon <= NEGLIGIBLE

    def __call__(self, neighbours: Neighbours, advance: Callable[[int], None]) -> list[Returns]:
        problem, updates = self.problem, self.config.updates_for(self.problem)
        run = self.engine.prepare(self._update, list(self.critics.state_dict().values()))
        for done in range(0, updates, PAUSE_EVERY):
            run(done, stop := min(updates, done + PAUSE_EVERY))
            advance(stop - done)
        obs, actions = self._pairs(problem.starts[:MOST_STARTS])
        with torch.no_grad():
            left = torch.full((len(obs),), problem.horizon, device=obs.device)
            values = self._values(self.critics.target, obs, actions, left).mean(-1).double().cpu().numpy()
        values = values * self.unit + self.mean * float(self.effective_steps[-1])
        held = neighbours.held_out[0]
        far = [neighbours.are_far(held, self._act(policy, held)).float().mean() for policy in self.policies]
        return [Returns(own, 0, float(share)) for own, share in zip(values, far, strict=True)]

    def _update(self, number: Tensor, tick: int) -> Outputs:
        noise, size, horizon = self.stream.at(number), self.config.batch_size, self.problem.horizon
        rows = noise.integers(len(self.next_obs), size)[0]
        obs, action, reward, goes_on, bootstrap = (each[rows] for each in self.columns)
        left = torch.full_like(rows, horizon) if self.is_endless else 1 + noise.integers(horizon, size)[0]
        then_left = left if self.is_endless else left - 1
        with torch.no_grad():
            next_q = self._values(
                self.critics.target, self.next_obs[rows], self.next_actions[:, rows], then_left
            )
            next_q = next_q.clamp(*(limit * self.effective_steps[then_left] for limit in self.limits))
            target = reward + self.problem.discount * goes_on * next_q
        q = self._values(self.critics, obs, action.expand(len(self.policies), -1, -1), left)
        self.critics.minimize((bootstrap.T * (q - target).square()).sum(1))
        self.critics.update_target(self.config.tau)
        return {}

    def _values(self, critics: Critics, obs: Tensor, actions: Tensor, left: Tensor) -> Tensor:
        """`[candidate, member, row]`. The network's outputs grow as a sum of random rewards would."""
        steps = self.effective_steps[left]
        obs = torch.cat([obs, (steps / self.effective_steps[-1]).unsqueeze(-1)], -1)
        return steps.sqrt() * critics(obs.expand(len(actions), -1, -1), actions)

    def _pairs(self, observations: np.ndarray) -> tuple[Tensor, Tensor]:
        """Scaled observations, and each candidate's scaled actions there."""
        obs = torch.tensor(observations)
        actions = torch.stack([self.scaling.action(self._act(policy, obs)) for policy in self.policies])
        return self.scaling.observation(obs).to(self.engine.device), actions.to(self.engine.device)

    def _act(self, policy: Runner, obs: Tensor) -> Tensor:
        policy.reset("estimation")
        return self.problem.applied(policy(obs[None])[0])
