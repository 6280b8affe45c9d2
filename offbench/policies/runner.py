"""A policy through its episodes, with the noise and the memory that it carries from step to step."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from offbench.agents.base import Memory
from offbench.data.dataset import Dataset
from offbench.engine.replaying import recorded
from offbench.errors import InputError
from offbench.nets.noise import Noise, Stream
from offbench.policies.module import Acting
from offbench.tasks.task import Task

log = logging.getLogger(__name__)

CHUNK_ROWS, KEYS_AT_ONCE = 8192, 256
STEPS_BEFORE_REPLAY = 50
"""Recording costs about what replaying saves on that many."""


class Runner:
    """From raw `[seed, row, obs]` to raw `[seed, row, action]`. Each row is an episode of its own."""

    most_lanes: int | None = None
    """How many episodes it can play at a time."""
    can_be_copied = False
    """Whether a copy in another process would play the same episodes, with nothing lost here."""
    takes_goal = False

    def reset(self, key: str | None = None) -> None:
        """Begin new episodes. Equal keys give equal noise."""

    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        """`reward`, `[seed, row]`, is what the last action earned."""
        raise NotImplementedError

    def actions(self, obs: Tensor, reward: Tensor) -> Iterator[Tensor]:
        """One action a step, for a caller that refills these two tensors in between."""
        while True:
            yield self(obs, reward)

    def did_instead(self, action: Tensor) -> None:
        """What was really done, where that was not the action that it gave."""


class ModuleRunner(Runner):
    can_be_copied = True
    _action: Tensor
    _memory: Memory

    def __init__(self, module: Acting) -> None:
        self.module, self.takes_goal = module, module.signature.takes_goal
        self.reset()

    def reset(self, key: str | None = None) -> None:
        name = f"evaluation, {key}" if key else "evaluation"
        self._stream = Stream(self.module.signature.seeds, name, self.module.device)
        self.step, self._memory = 0, {}
        self.module.reset(key)

    @torch.no_grad()
    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        module, device, keys = self.module, self.module.device, self._keys_of_step()
        if self.takes_goal and obs.shape[-1] == module.signature.obs_dim:
            raise InputError(
                "This policy needs a goal. Call it as policy(observation, goal=goal), or give it to "
                "`evaluate` with an environment that sets goals."
            )
        if module.signature.has_memory and self.step:
            if reward is None and not module.signature.reads_reward:
                reward = torch.zeros(obs.shape[:2])
            if reward is None or reward.shape != self._action.shape[:2]:
                raise InputError(
                    "This policy remembers its episode. Call reset() before each episode, and keep the "
                    "number of rows. If it reads rewards, pass what its last action earned, as in "
                    "policy(observation, reward)."
                )
            self._memory = module.remember(self._memory, self._action.to(device), reward.to(device))
        self.step += 1
        self._action = self._act(obs.to(device), keys)["action"].to(obs.device)
        return self._action

    def actions(self, obs: Tensor, reward: Tensor) -> Iterator[Tensor]:
        """In a long episode a replay takes over, which costs a third as much."""
        plain = super().actions(obs, reward)
        yield from islice(plain, STEPS_BEFORE_REPLAY)
        if not (self.module.is_replayable and (replay := self._checked_replay(obs))):
            yield from plain
            return
        while True:
            keys = self._keys_of_step()
            self.step += 1
            yield replay(obs, keys)["action"]

    def did_instead(self, action: Tensor) -> None:
        self._action = action

    @torch.no_grad()
    def _checked_replay(self, obs: Tensor) -> Callable[..., dict[str, Tensor]] | None:
        """It is recorded on other inputs than those that it is checked on."""
        with suppress(Exception):
            replay, keys = recorded(self._act, torch.zeros_like(obs), self._stream.keys), self._keys_of_step()
            if torch.equal(replay(obs, keys)["action"], self._act(obs, keys)["action"]):
                return replay
        return None

    def _act(self, obs: Tensor, keys: Tensor) -> dict[str, Tensor]:
        module, noise = self.module, Noise(keys)
        size = max(1, CHUNK_ROWS // module.signature.inputs_per_row)
        if module.signature.has_memory or obs.shape[1] <= size:
            action, self._memory = module(obs, noise, self._memory)
        else:
            action = torch.cat([module(each, noise, {})[0] for each in obs.split(size, 1)], 1)
        return {"action": action}

    def _keys_of_step(self) -> Tensor:
        """Keys for many steps cost what one step's do."""
        if self.step % KEYS_AT_ONCE == 0:
            steps = torch.arange(self.step, self.step + KEYS_AT_ONCE, device=self.module.device)
            self._keys = self._stream.at(steps.view(-1, 1, 1)).keys
        return self._keys[self.step % KEYS_AT_ONCE]


class BoundedRunner(ModuleRunner):
    """Another library's policy, which does not know the task's bounds. That library would have clipped."""

    can_be_copied = False

    def __init__(self, module: Acting, task: Task, name: str) -> None:
        super().__init__(module)
        assert task.action_bounds
        self.low, self.high = map(torch.from_numpy, task.action_bounds.arrays())
        self.task, self.name, self._has_warned = task, name, False

    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        action = super().__call__(obs, reward)
        bounded = torch.where(action.isfinite(), action.clamp(self.low, self.high), action)
        if not self._has_warned and ((action - bounded).abs() > 1e-5 * (self.high - self.low)).any():
            if self.task.discrete:
                raise InputError(
                    f"{self.name} chose {action[action != bounded][0]:g}, and the actions of "
                    f"{self.task.env_id} run from {self.low[0]:g} to {self.high[0]:g}. Name the environment "
                    "that it was trained for."
                )
            log.warning("%s acts outside the bounds of %s, and is clipped.", self.name, self.task.env_id)
            self._has_warned = True
        self.did_instead(bounded)
        return bounded


def actions_along(module: Acting, dataset: Dataset) -> Tensor:
    """A policy's action on each row, `[seed, row, action]`. What it remembers is the logged episode.

    Its goal, if it takes one, is the state in which that episode ended.
    """
    signature, policy, observations = module.signature, ModuleRunner(module), dataset.observations
    if signature.takes_goal:
        lasts = np.repeat(np.cumsum(dataset.episode_lengths) - 1, dataset.episode_lengths)
        observations = np.hstack([observations, dataset.next_observations[lasts, : signature.obs_dim]])
    columns = (observations, dataset.actions, dataset.rewards)
    obs, logged, rewards = (torch.tensor(each).expand(len(signature.seeds), *each.shape) for each in columns)
    if not signature.has_memory:
        return policy(obs)
    actions, lengths = logged.clone(), torch.from_numpy(dataset.episode_lengths)
    for episodes in torch.arange(len(lengths)).split(max(1, CHUNK_ROWS // signature.inputs_per_row)):
        policy.reset()
        length, first, reward = lengths[episodes], (lengths.cumsum(0) - lengths)[episodes], None
        for step in range(int(length.max())):
            rows, running = first + (length - 1).clamp(max=step), step < length
            actions[:, rows[running]] = policy(obs[:, rows], reward)[:, running]
            policy.did_instead(logged[:, rows])
            reward = rewards[:, rows]
    return actions


class FunctionRunner(Runner):
    """A user's callable. It plays one episode at a time, so it may keep state, which its `reset` clears."""

    most_lanes = 1

    def __init__(self, function: Callable[..., Any], action_dim: int) -> None:
        self.function, self.action_dim = function, action_dim
        self._takes_rows: bool | None = None

    def reset(self, key: str | None = None) -> None:
        if callable(reset := getattr(self.function, "reset", None)):
            reset()

    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        """Its first call shows whether the callable takes one observation, or only rows of them."""
        outcomes = []
        for takes_rows in (False, True) if self._takes_rows is None else (self._takes_rows,):
            given = (obs[0] if takes_rows else obs[0, 0]).numpy()
            try:
                action = call_on_arrays(self.function, given)
            except Exception as error:
                outcomes.append(f"for shape {given.shape} it raised {error!r}")
                continue
            if action.size == self.action_dim:
                self._takes_rows = takes_rows
                return torch.from_numpy(action).view(1, 1, -1)
            outcomes.append(f"for shape {given.shape} it gave shape {action.shape}")
        raise InputError(
            f"The policy must take a raw observation to an action of width {self.action_dim}, but "
            f"{', and '.join(outcomes)}."
        )


@torch.no_grad()
def call_on_arrays(function: Callable[..., Any], obs: np.ndarray) -> np.ndarray:
    """A torch module is given a tensor, and any other callable an array of its own."""
    if isinstance(function, nn.Module):
        action = function(torch.tensor(obs).to(next(function.parameters(), torch.zeros(()))))
    else:
        action = function(obs.copy())
    return np.array(
        action.detach().cpu().numpy() if isinstance(action, Tensor) else action, np.float32, order="C"
    )
