"""A fitted ensemble for a user's own loop: one seed, and no seed axis."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.checks import check_penalty, rule_part
from offbench.dynamics.config import PENALTY_KINDS, TERMINATIONS, DynamicsConfig, RolloutConfig
from offbench.dynamics.diagnosis import Diagnosis, diagnose
from offbench.dynamics.fit import Fit
from offbench.dynamics.penalties import Penalty
from offbench.dynamics.rollouts import ModelEnv, Rollouts, termination_rule
from offbench.engine.conditions import torch_defaults
from offbench.engine.engine import Engine
from offbench.errors import InputError
from offbench.nets.axes import MEMBER
from offbench.nets.mistakes import UserPart
from offbench.nets.noise import Noise, Stream
from offbench.plugins import Plugin
from offbench.replay.buffer import ReplayBuffer
from offbench.replay.rows import as_float_tensor, unpack
from offbench.settings import Count, changed, checked
from offbench.tasks.termination import Rule

log = logging.getLogger(__name__)


class Dynamics:
    """What `fit_dynamics` returns. `fit` holds each member's held-out error, and the elites."""

    def __init__(self, ensemble: BaseDynamics, fit: Fit, dataset: Dataset, seed: int) -> None:
        self.fit = fit
        self._ensemble, self._device = ensemble, ensemble.elites.device
        self._dims = dataset.observation_dim, dataset.action_dim
        config = RolloutConfig(dynamics=DynamicsConfig(learn_termination=ensemble.termination is not None))
        self._termination, self._termination_warning = termination_rule(dataset, config)
        self._stream, self._steps_drawn = Stream([seed], "rollouts", self._device), 0

    @torch_defaults()
    def predict(self, obs: ArrayLike | Tensor, action: ArrayLike | Tensor) -> tuple[Tensor, Tensor]:
        """The elites' mean next observation and reward, for raw rows."""
        obs, action = as_float_tensor(obs, self._device), as_float_tensor(action, self._device)
        self._check_dims(obs.shape[-1], action.shape[-1])
        mean, _ = self._ensemble.predict(obs.reshape(-1, self._dims[0]), action.reshape(-1, self._dims[1]))
        outcome = self._ensemble.of_elites(mean)[0].mean(0).view(*obs.shape[:-1], -1)
        return obs + outcome[..., :-1], outcome[..., -1]

    @torch_defaults()
    def diagnose(
        self, held_out: Dataset, horizon: int = 10, *, penalty_kind: str | Penalty | Plugin = "aleatoric"
    ) -> Diagnosis:
        """Its errors over up to `horizon` steps of episodes that it was not fitted on.

        A `penalty_kind` of your own is measured beside the built-in ones.
        """
        self._check_dims(held_out.observation_dim, held_out.action_dim)
        held_out.require_rewards("A diagnosis")
        kind = PENALTY_KINDS.resolve(penalty_kind)
        if isinstance(kind, Plugin):
            self._check_penalty(kind)
        return diagnose(self._ensemble, held_out, checked("horizon", horizon, Count), kind)

    @torch_defaults()
    def rollout(
        self,
        policy: Callable[[Tensor], Any],
        buffer: ReplayBuffer,
        starts: int,
        horizon: int,
        *,
        penalty: float = 0.0,
        penalty_kind: str | Penalty = "aleatoric",
        action_noise: float = 0.0,
        termination: str | Rule | None = None,
    ) -> ReplayBuffer:
        """Roll `starts` states of `buffer` forward. Each rollout is one episode of the new buffer.

        `policy` takes a tensor of raw observations, `[row, dim]` on the buffer's device, to raw actions.
        `action_noise` is a deviation in the [-1, 1] scale. Stored rewards are lowered by `penalty` times the
        uncertainty. `termination` takes raw next observations to booleans, and replaces the task's rule,
        or the learned one.
        """
        self._check_dims(buffer.observation_dim, buffer.action_dim)
        starts, horizon = checked("starts", starts, Count), checked("horizon", horizon, Count)
        asked = {"penalty": penalty, "penalty_kind": penalty_kind, "action_noise": action_noise}
        settings = changed(RolloutConfig(), asked)
        if settings.penalty:
            self._check_penalty(settings.penalty_kind)
        given = TERMINATIONS.resolve(termination) if isinstance(termination, str) else termination
        rule = given or self._termination
        if termination is None and self._termination_warning:
            log.warning(self._termination_warning)
            self._termination_warning = None

        def act(obs: Tensor, noise: Noise) -> Tensor:
            action = as_float_tensor(policy(obs[0].to(buffer.device, copy=True)), self._device)
            expected = (obs.shape[1], buffer.action_dim)
            if action.shape != expected:
                raise InputError(
                    f"The policy gave shape {tuple(action.shape)}. Give one action a row: {expected}."
                )
            return action.unsqueeze(0)

        def by_rule(part: UserPart, next_obs: Tensor) -> Tensor:
            with part.blamed():
                flags = as_float_tensor(part(next_obs.to(buffer.device, copy=True)), self._device)
            return part.checked(flags.flatten(), "result", (len(next_obs),)) != 0

        ends = partial(by_rule, rule_part(rule)) if rule else None
        env = ModelEnv(self._ensemble, act, buffer.scaling.to(self._device), ends, settings)
        rollouts = Rollouts(env, starts, self._stream, Engine(self._device))
        first_obs = buffer.sample_raw(starts).obs.to(self._device).unsqueeze(0)
        table, valid = rollouts(first_obs, self._steps_drawn, horizon)
        self._steps_drawn += rollouts.chunks * horizon

        rows = unpack(table[valid], buffer.observation_dim)
        last = valid & (valid.cumsum(-1) == valid.sum(-1, keepdim=True))
        generated = buffer.empty_like(starts * horizon)
        generated.add(*rows, truncated=last[valid])
        log.info("Mean rollout length: %.2f of %d steps", len(generated) / starts, horizon)
        return generated

    def _check_penalty(self, kind: str | Plugin) -> None:
        typical = self._ensemble.input_mean.split(list(self._dims), -1)
        _, std = self._ensemble.predict(*typical)
        check_penalty(kind, std.shape[MEMBER], self._dims[0], is_deterministic=not std.any())

    def _check_dims(self, obs_dim: int, action_dim: int) -> None:
        if (obs_dim, action_dim) != self._dims:
            raise InputError(
                f"The model takes observations and actions of widths {self._dims}, not "
                f"{(obs_dim, action_dim)}. Give it rows of the task that it was fitted on."
            )
