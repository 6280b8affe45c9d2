"""The goal-conditioned environment that `check_agent` tries online agents in."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

LOW, HIGH, EPISODE = 10.0, 30.0, 3
WIDTHS = {"achieved_goal": 1, "desired_goal": 1, "observation": 3}


class Toy(gymnasium.Env):
    """The mean action moves a point along a line. Being near the goal pays 0, and all else -1."""

    def __init__(self, action_dim: int) -> None:
        self.observation_space = Dict({key: Box(-np.inf, np.inf, (width,)) for key, width in WIDTHS.items()})
        self.action_space = Box(LOW, HIGH, (action_dim,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.point, self.goal = self.np_random.uniform(-1, 1, (2, 1)).astype(np.float32)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.point = self.point + (2 * np.mean(action, dtype=np.float32) - LOW - HIGH) / (HIGH - LOW)
        reward = float(self.compute_reward(self.point, self.goal, {}))
        return self._observe(), reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> Any:
        return (abs(achieved - desired)[..., 0] < 0.15) - 1.0

    def _observe(self) -> dict[str, np.ndarray]:
        return {
            "achieved_goal": self.point.copy(),
            "desired_goal": self.goal.copy(),
            "observation": self.point.repeat(3),
        }


def toy_id(action_dim: int) -> str:
    if (env_id := f"offbench/toy{action_dim}-v0") not in gymnasium.registry:
        gymnasium.register(
            env_id, f"{__name__}:Toy", max_episode_steps=EPISODE, kwargs={"action_dim": action_dim}
        )
    return env_id
