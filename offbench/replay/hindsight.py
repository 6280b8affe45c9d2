"""The view of Andrychowicz et al., "Hindsight Experience Replay" (2017), with its "future" goals."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.nets.noise import Noise
from offbench.replay.rows import unpack
from offbench.replay.stores import Store
from offbench.replay.views import Fields, Transitions
from offbench.tasks.goals import Goals

Judge = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From achieved goals, desired ones and the stored terminal flags, to rewards and terminal flags."""


@dataclass(frozen=True, kw_only=True)
class Hindsight(Transitions):
    """A `share` of the rows get a goal that their episode reached, at their own next state or later.

    It is not static, since `judge` is the environment's own NumPy code.
    """

    share: float
    goals: Goals
    judge: Judge
    longest_episode: int

    def __call__(self, store: Store, index: Tensor, noise: Noise) -> Fields:
        obs_dim, size, goals = self.scaling.obs_mean.shape[-1], index.shape[1], self.goals
        indices, valid = store.window(index, self.longest_episode)
        future = indices.gather(-1, noise.integers(valid.sum(-1), size).unsqueeze(-1)).squeeze(-1)
        goal = unpack(store.rows(future), obs_dim).next_obs[..., goals.achieved]

        logged = unpack(store.rows(index), obs_dim)
        obs, next_obs = logged.obs.clone(), logged.next_obs.clone()
        obs[..., goals.desired] = next_obs[..., goals.desired] = goal
        reward, terminated = self.judge(next_obs[..., goals.achieved], goal, logged.terminated)
        relabelled = logged._replace(obs=obs, next_obs=next_obs, reward=reward, terminated=terminated)
        chosen = noise.uniform(size, 1) < self.share
        return self._one_step(torch.where(chosen, relabelled.pack(), logged.pack()))
