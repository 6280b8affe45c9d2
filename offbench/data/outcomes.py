"""The rewards of whole episodes. A subset keeps its parent's, since its own rows do not add up to any."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from offbench.data.episodes import episode_ids, episode_lengths, episode_sums


@dataclass(frozen=True, eq=False)
class Outcomes:
    """All but `rows` have one entry for each row of the full dataset."""

    rewards: np.ndarray
    terminated: np.ndarray
    ends: np.ndarray
    """The last row of each episode."""
    rows: np.ndarray
    """Where the subset's own rows are in the others."""

    def select(self, rows: np.ndarray) -> "Outcomes":
        return replace(self, rows=self.rows[rows])

    @cached_property
    def returns(self) -> np.ndarray:
        return episode_sums(self.rewards, episode_ids(self.ends))

    @property
    def row_returns(self) -> np.ndarray:
        """For each of the subset's own rows, the return of its whole episode."""
        return self.returns[episode_ids(self.ends)[self.rows]]

    @cached_property
    def longest_episode(self) -> int:
        return int(episode_lengths(episode_ids(self.ends)).max())

    @cached_property
    def lowest_reward(self) -> float:
        return float(self.rewards.min())

    def return_to_go(self, discount: float, scale: float = 1.0, shift: float = 0.0) -> np.ndarray:
        """Each row's discounted sum of `scale * reward + shift`, up to a terminal or its episode's end.

        As in Cal-QL, a sparse-reward episode that timed out with no success goes on failing for ever.
        """
        total = scale * self.rewards.astype(np.float64) + shift
        if discount < 1:
            total[self._ends_in_failure()] /= 1 - discount
        carry = np.where(self.ends | self.terminated, 0, discount)
        # Each pass doubles the number of rows summed, so that there is no loop over rows.
        reach = 1
        while carry.any() and reach < len(total):
            total[:-reach] += carry[:-reach] * total[reach:]
            carry[:-reach] = carry[:-reach] * carry[reach:]
            reach *= 2
        return total[self.rows].astype(np.float32)

    def _ends_in_failure(self) -> np.ndarray:
        succeeds = self.rewards > self.rewards.min()
        if not succeeds.any() or (self.rewards[succeeds] < self.rewards.max()).any():
            return np.zeros_like(self.ends)
        episode = episode_ids(self.ends)
        return self.ends & ~self.terminated & (episode_sums(succeeds, episode) == 0)[episode]
