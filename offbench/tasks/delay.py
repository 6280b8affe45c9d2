"""An environment whose observations arrive late, and whose actions take effect late."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from offbench.tasks.layout import flatten_observation
from offbench.tasks.task import Task


class Delayed(gymnasium.Wrapper):
    """Rewards and endings arrive with their observations, so an episode is as long as the undelayed one.

    Zeros are applied until the agent's first action takes effect. An augmented observation is the stale one,
    then the actions whose effect it does not yet show, oldest first.
    """

    def __init__(self, env: gymnasium.Env, task: Task) -> None:
        super().__init__(env)
        assert isinstance(env.action_space, Box)
        assert task.delay is not None
        self.delay, self.layout = task.delay, task.delay.layout
        self.idle = np.zeros(task.action_dim, np.float32).clip(env.action_space.low, env.action_space.high)
        self.observation_space = Box(-np.inf, np.inf, (task.observation_dim,), np.float32)

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        stale = self._flat(observation)
        self.unseen = deque([self.idle] * self.delay.total, self.delay.total)
        self.in_transit: deque[tuple[Any, ...]] = deque()
        self.has_ended = False
        for _ in range(self.delay.observation):  # The world moves on while the first observation travels.
            self._apply(self.idle)
        return self._observe(stale), info

    def step(self, action: Any) -> Any:
        action = np.array(action, np.float32)
        self._apply(self.unseen[-self.delay.action] if self.delay.action else action)
        self.unseen.append(action)
        stale, *rest = self.in_transit.popleft()
        return self._observe(stale), *rest

    def _apply(self, action: np.ndarray) -> None:
        if not self.has_ended:
            observation, reward, terminated, truncated, info = self.env.step(action)
            self.in_transit.append((self._flat(observation), reward, terminated, truncated, info))
            self.has_ended = terminated or truncated

    def _flat(self, observation: Any) -> np.ndarray:
        return np.array(flatten_observation(observation, self.layout), np.float32).reshape(-1)

    def _observe(self, stale: np.ndarray) -> np.ndarray:
        return np.concatenate([stale, *self.unseen]) if self.delay.augmented else stale
