"""A trained policy as a user holds it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from offbench.errors import InputError
from offbench.policies.module import Acting
from offbench.policies.runner import ModuleRunner
from offbench.replay.rows import as_float_tensor
from offbench.seeding import check_seed
from offbench.tasks.layout import flatten_observation


class Policy:
    """What `load_policy` returns: call it on one raw observation, or on rows of them, for raw actions.

    An observation may be a dict where the data's were, or have a log's `columns`. A tensor gives a tensor,
    and anything else a NumPy array; a discrete action is an integer. Call `reset` at the start of each
    episode, and give `dt` the reward for its last action from the second step on. A goal-conditioned
    policy also takes a `goal`, which is an observation to reach: one for all rows, or one for each.
    """

    def __init__(self, module: Acting) -> None:
        self.module, self._runner = module, ModuleRunner(module)
        self._seed: int | None = None
        self._episode = 0

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """A log's names for the `observations` that it takes and the `actions` that it gives, in order."""
        return dict(self.module.signature.column_names)

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode, with fresh noise. After a `seed`, the same episodes follow every time."""
        if seed is not None:
            self._seed, self._episode = check_seed(seed), 0
        elif self._runner.step:
            self._episode += 1
        is_first = self._seed is None and not self._episode
        self._runner.reset(None if is_first else f"seed {self._seed}, episode {self._episode}")

    def __call__(self, observation: Any, reward: Any = None, *, goal: Any = None) -> Any:
        signature, is_tensor = self.module.signature, isinstance(observation, Tensor)
        obs = self._flat(observation, observation.device if is_tensor else torch.device("cpu"))
        if goal is not None:
            wanted = self._flat(goal, obs.device)
            if not signature.takes_goal:
                raise InputError("This policy takes no goal. Leave it out, or train gcbc or gciql.")
            if wanted.ndim > 1 and wanted.shape != obs.shape:
                raise InputError("The goals do not match the observations. Give one, or one for each.")
            obs = torch.cat([obs, wanted.expand_as(obs)], -1)
        earned = None if reward is None else as_float_tensor(reward, obs.device).reshape(1, -1)
        action = self._runner(obs.reshape(1, -1, obs.shape[-1]), earned).clone()
        action = (
            action.view(obs.shape[:-1]).long()
            if signature.discrete
            else action.view(*obs.shape[:-1], signature.action_dim)
        )
        return action if is_tensor else action.numpy()[()]

    def _flat(self, observation: Any, device: torch.device) -> Tensor:
        signature = self.module.signature
        flat = flatten_observation(self._in_order(observation), signature.layout)
        obs = torch.atleast_1d(as_float_tensor(flat, device))
        if obs.shape[-1] != signature.obs_dim:
            raise InputError(
                f"This policy takes observations of width {signature.obs_dim}, not of shape "
                f"{tuple(obs.shape)}. Use it on the task that it was trained for."
            )
        return obs

    def _in_order(self, observation: Any) -> Any:
        """A dict, a pandas row or a DataFrame is read by the log's names, whatever else it holds."""
        names = self.columns.get("observations")
        if not names or not hasattr(observation, "keys"):
            return observation
        given = {str(key): key for key in observation.keys()}  # noqa: SIM118
        if missing := [name for name in names if name not in given]:
            if self.module.signature.layout:  # It is an environment's own.
                return observation
            raise InputError(f"The observation has no {missing[0]}. Give these: {', '.join(names)}.")
        return np.stack([np.asarray(observation[given[name]], np.float32) for name in names], -1)
