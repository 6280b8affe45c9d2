"""A goal-conditioned environment's own reward and ending, for goals that it was never set."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from offbench.errors import InputError
from offbench.replay.hindsight import Judge


def judge_of(env: gymnasium.Env) -> Judge:
    """`compute_reward` must take rows of goals, as Gymnasium-Robotics' does. It is given no `info`."""
    world: Any = env.unwrapped
    if not hasattr(world, "compute_reward"):
        raise InputError(f"{world} has no compute_reward, so goals cannot be relabelled. Use ddpg.")
    ends: Callable[..., Any] | None = getattr(world, "compute_terminated", None)

    def judge(achieved: Tensor, desired: Tensor, terminated: Tensor) -> tuple[Tensor, Tensor]:
        goals = [each.flatten(0, 1).cpu().numpy() for each in (achieved, desired)]
        reward = torch.tensor(np.asarray(world.compute_reward(*goals, {}), np.float32)).view(terminated.shape)
        if ends:  # Row by row, since the mazes' own would reduce all rows to one answer.
            flags = torch.tensor([bool(ends(*pair, {})) for pair in zip(*goals, strict=True)])
            terminated = flags.view_as(terminated).to(terminated.device)
        return reward.to(achieved.device), terminated

    return judge
