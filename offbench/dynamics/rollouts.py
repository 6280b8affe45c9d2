"""Batched rollouts of a policy in a stack of fitted ensembles, on the device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import RolloutConfig
from offbench.dynamics.penalties import discrepancy, penalty_function
from offbench.engine.engine import Engine
from offbench.engine.stepping import Outputs, Runner
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise, Stream
from offbench.nets.per_trial import aligned, is_on
from offbench.replay.rows import Rows
from offbench.replay.scaling import Scaling
from offbench.tasks.termination import RULES, Rule, never, rule_function

# A CPU is fastest while the activations fit its cache, and a GPU when it has much to do at once.
CHUNK_ROWS = {"cpu": 512, "cuda": 16_384}


def termination_rule(dataset: Dataset, rollout_config: RolloutConfig) -> tuple[Rule | None, str | None]:
    """The rule that ends rollouts, None for the learned one, and a warning if it misses the data's ends."""
    if rollout_config.termination:
        return rule_function(rollout_config.termination), None
    if rollout_config.dynamics.learn_termination:
        return None, None
    if dataset.task and dataset.task.termination in RULES:
        return RULES[dataset.task.termination], None
    warning = (
        "The data has terminal rows, but no termination rule is known for its environment, so model "
        "rollouts go on where real episodes would end. Set dynamics.learn_termination=true, or give a rule: "
        "--set termination=package.module:function."
    )
    return never, warning if dataset.terminated.any() else None


@dataclass(frozen=True)
class ModelEnv:
    """All that one model step needs. Observations and actions are raw, `[seed, row, dim]`."""

    model: BaseDynamics
    policy: Callable[[Tensor, Noise], Tensor]
    scaling: Scaling
    termination: Rule | None
    """None for the model's own."""
    settings: RolloutConfig
    largest_discrepancy: Tensor | None = None
    """`[seed, 1]`, on the data. Only halting needs it."""

    @torch.no_grad()
    def step(self, obs: Tensor, noise: Noise) -> tuple[Rows, Tensor]:
        """The transitions from `obs`, and which of them did not diverge."""
        model, low, high = self.model, self.scaling.action_low, self.scaling.action_high
        action = self.policy(obs, noise)
        if is_on(self.settings.action_noise):
            action = action + aligned(self.settings.action_noise, action) * (
                high - low
            ) / 2 * noise.normal_like(action)
        action = action.clamp(low, high)

        mean, std = model.predict(obs, action, noise)
        elite = model.elites.gather(1, noise.integers(model.elites.shape[1], obs.shape[1]))
        index = elite[:, None, :, None].expand(-1, -1, -1, mean.shape[-1])
        own_mean, own_std = (values.gather(MEMBER, index).squeeze(MEMBER) for values in (mean, std))
        outcome = own_mean + own_std * noise.normal_like(own_mean)

        next_obs, reward = obs + outcome[..., :-1], outcome[..., -1]
        if self.termination:
            terminated = self.termination(next_obs.flatten(0, 1)).view_as(reward)
        else:
            probability, last_reward = model.ending(obs, action)
            terminated = noise.uniform(obs.shape[1]) < probability
            # The ensemble has seen no terminal row, so it has no next state to offer for one.
            next_obs = torch.where(terminated.unsqueeze(-1), obs, next_obs)
            reward = torch.where(terminated, last_reward, reward)
        if is_on(self.settings.penalty):
            reward = reward - self.penalty(mean, std)
        valid = ((next_obs > model.state_low) & (next_obs < model.state_high)).all(-1) & reward.isfinite()
        rows = Rows(obs, action, reward, next_obs, terminated)
        if not self.settings.halt:
            return rows, valid
        assert self.largest_discrepancy is not None
        assert self.settings.halt_reward is not None
        threshold = self.settings.halt_threshold * self.largest_discrepancy
        unknown = discrepancy(*model.standardized(mean, std)) > threshold
        # A halt is kept even where the prediction diverged, since its row does not use the prediction.
        return rows._replace(
            reward=torch.where(unknown, self.settings.halt_reward, reward),
            next_obs=torch.where(unknown.unsqueeze(-1), obs, next_obs),
            terminated=torch.where(unknown, self.settings.halt_ends, rows.terminated),
        ), valid | unknown

    def penalty(self, mean: Tensor, std: Tensor) -> Tensor:
        """MOPO's λ u(s, a) for raw predictions, in raw units of reward."""
        model, settings = self.model, self.settings
        if not is_on(settings.penalty):
            return torch.zeros_like(mean[:, 0, :, 0])
        uncertainty = penalty_function(settings.penalty_kind)(*model.standardized(mean, std))
        penalty = settings.penalty * (model.reward_unit * uncertainty if model.standardizes else uncertainty)
        # A trial with no penalty has none even where the uncertainty is not finite.
        return torch.where(torch.zeros_like(penalty) == settings.penalty, 0, penalty)


@torch.no_grad()
def largest_discrepancy(model: BaseDynamics, datasets: Sequence[Dataset], used: Tensor) -> Tensor:
    """`[seed, 1]`, over the rows that `used`, `[seed, row]`, marks in one dataset or in each seed's own."""
    device = model.elites.device
    observations = [each.observations for each in datasets]
    actions = [each.actions.clip(*each.action_bounds.arrays()) for each in datasets]
    largest = torch.zeros(len(used), 1, device=device)
    for start in range(0, used.shape[1], size := CHUNK_ROWS[device.type]):
        part = slice(start, start + size)
        obs, action = (
            torch.tensor(np.stack([each[part] for each in column]), device=device)
            for column in (observations, actions)
        )
        found = discrepancy(*model.standardized(*model.predict(obs, action))) * used[:, part].to(device)
        largest = torch.maximum(largest, found.amax(1, keepdim=True))
    return largest


class Trajectories(NamedTuple):
    table: Tensor
    """Packed rows, `[seed, rollout, step, width]`."""
    valid: Tensor
    """`[seed, rollout, step]`: true up to a terminal row inclusive, and up to a diverged one exclusive."""


class Rollouts:
    """Rolls `count` states at a time forward, in chunks of one fixed shape."""

    def __init__(self, env: ModelEnv, count: int, stream: Stream, engine: Engine) -> None:
        self.env, self.stream, self.engine = env, stream, env.settings.dynamics.usable(engine)
        self.chunks = math.ceil(count / CHUNK_ROWS[engine.device.type])
        size, width = math.ceil(count / self.chunks), env.model.state_low.shape[-1]
        self.obs = torch.zeros(len(env.model.elites), size, width, device=engine.device)
        self.alive = torch.ones(self.obs.shape[:2], dtype=torch.bool, device=engine.device)

    @cached_property
    def run(self) -> Runner:
        """Prepared on first use, so that the engine rehearses from real states."""
        return self.engine.prepare(self._step, [self.obs, self.alive])

    def __call__(self, starts: Tensor, number: int, horizon: int) -> Trajectories:
        """Takes its noise from the `chunks * horizon` steps of the stream after `number`."""
        tables, valids = [], []
        for chunk in starts.split(self.obs.shape[1], 1):
            size = chunk.shape[1]
            self.obs.zero_()[:, :size] = chunk
            self.alive.fill_(True)
            steps = [self.run(start, start + 1) for start in range(number, number + horizon)]
            number += horizon
            tables.append(torch.stack([step["table"] for step in steps], 2)[:, :size])
            valids.append(torch.stack([step["valid"] for step in steps], 2)[:, :size])
        return Trajectories(torch.cat(tables, 1), torch.cat(valids, 1))

    def _step(self, number: Tensor, tick: int) -> Outputs:
        rows, valid = self.env.step(self.obs, self.stream.at(number))
        outputs = {"table": rows.pack(), "valid": self.alive & valid}
        self.alive.copy_(outputs["valid"] & ~rows.terminated)
        self.obs.copy_(torch.where(self.alive.unsqueeze(-1), rows.next_obs, self.obs))
        return outputs
