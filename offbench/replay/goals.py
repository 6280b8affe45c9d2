"""The view of goal-conditioned agents, which gives each row goals from the data as OGBench does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.nets.noise import Noise
from offbench.replay.stores import Store
from offbench.replay.views import Fields, Transitions


@dataclass(frozen=True)
class GoalMix:
    """The shares of goals that are the row's own state, and any state. The rest are later in its episode."""

    current: float = 0.0
    random: float = 0.0
    is_geometric: bool = False
    """Whether a later state's chance falls by the discount with each step, or all are alike."""


@dataclass(frozen=True, kw_only=True)
class WithGoals(Transitions):
    """With `value_goals`, a row's reward is −1, or 0 where its own state was drawn, which ends the task."""

    width: int
    """Of a goal, which has no history."""
    actor_goals: GoalMix
    value_goals: GoalMix | None = None

    def __call__(self, store: Store, index: Tensor, noise: Noise) -> Fields:
        fields = super().__call__(store, index, noise)
        fields["goal"] = self._draw(store, index, noise, self.actor_goals)[0]
        if self.value_goals is None:
            return fields
        goal, is_reached = self._draw(store, index, noise, self.value_goals)
        discount = torch.where(is_reached, 0.0, self.discount)
        reward = is_reached.float() - 1
        return fields | {"value_goal": goal, "reward": reward, "terminated": is_reached, "discount": discount}

    def columns(self, dataset: Dataset, usable: np.ndarray) -> dict[str, Tensor]:
        """`reach` counts the rows from each one to its episode's end, or to a gap."""
        goes_on = (np.diff(dataset.episode) == 0) & (np.diff(dataset.timestep) == 1) & usable[1:]
        lasts, rows = np.flatnonzero(np.r_[~goes_on, True]), np.arange(len(dataset))
        reach = lasts[np.searchsorted(lasts, rows)] - rows + 1
        return super().columns(dataset, usable) | {"reach": torch.tensor(reach)}

    def _draw(self, store: Store, index: Tensor, noise: Noise, mix: GoalMix) -> tuple[Tensor, Tensor]:
        """The goals, and which of them are the row's own state."""
        size, reach = index.shape[1], store.extra("reach", index, torch.ones_like(index))
        if mix.is_geometric:
            falloff = torch.as_tensor(self.discount).log().clamp(max=-1e-9)
            ahead = torch.minimum((noise.uniform(size).log() / falloff).long(), reach - 1)
        else:
            ahead = noise.integers(reach, size)
        kind, anywhere = noise.uniform(size), store.pick(noise, size)
        is_later = kind >= mix.current + mix.random
        rows = torch.where(is_later, index + ahead, torch.where(kind < mix.current, index, anywhere))
        found = self._one_step(store.rows(rows))
        goal = torch.where(is_later.unsqueeze(-1), found["next_obs"], found["obs"])
        return goal[..., : self.width], ~is_later & (rows == index)
