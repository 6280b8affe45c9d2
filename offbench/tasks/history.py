"""An environment whose observation is its last few, side by side, with the newest first."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from offbench.tasks.layout import Layout, flatten_observation
from offbench.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class TaskWithHistory(Task):
    """It is never stored. A termination rule still finds the newest observation in the first columns."""

    frames: int
    frame_layout: Layout | None

    @classmethod
    def of(cls, task: Task, frames: int) -> "TaskWithHistory":
        wider = replace(task, observation_dim=frames * task.observation_dim, observation_layout=None)
        return cls(**vars(wider), frames=frames, frame_layout=task.observation_layout)


class WithHistory(gymnasium.Wrapper):
    """An episode's first observation stands in for those before it."""

    def __init__(self, env: gymnasium.Env, task: TaskWithHistory) -> None:
        super().__init__(env)
        self.task, self.observation_space = task, Box(-np.inf, np.inf, (task.observation_dim,), np.float32)

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self.seen = np.tile(self._flat(observation), self.task.frames)
        return self.seen, info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        self.seen = np.concatenate([self._flat(observation), self.seen])[: len(self.seen)]
        return self.seen, *rest

    def _flat(self, observation: Any) -> np.ndarray:
        return np.array(flatten_observation(observation, self.task.frame_layout), np.float32).reshape(-1)
