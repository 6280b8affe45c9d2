"""Picking a policy with a budget of episodes, as Unifloral does (Jackson et al., 2025)."""

from collections.abc import Sequence

import numpy as np

PULLS, TRIALS, EXPLORATION = 200, 1000, 2.0


def bandit_scores(episodes: Sequence[Sequence[float]], arms: int) -> np.ndarray:
    """`[pull, trial]`: the stored mean of the policy that looks best after each pull of an episode.

    `episodes` has each policy's stored scores. A trial draws `arms` policies, and plays them by UCB.
    """
    rng, trials = np.random.default_rng(0), np.arange(TRIALS)
    lengths, stored = np.array(list(map(len, episodes))), np.concatenate(episodes)
    starts, truths = lengths.cumsum() - lengths, np.array(list(map(np.mean, episodes)))
    policies = np.stack([rng.choice(len(episodes), arms, replace=False) for _ in trials])
    counts, totals, means = np.zeros((3, TRIALS, arms))
    found = []
    for pull in range(1, PULLS + 1):
        bounds = means + np.sqrt(EXPLORATION * np.log(pull) / (counts + 1e-9))
        arm = (rng.random(bounds.shape) * (bounds == bounds.max(1, keepdims=True))).argmax(1)
        policy = policies[trials, arm]
        counts[trials, arm] += 1
        totals[trials, arm] += stored[starts[policy] + rng.integers(lengths[policy])]
        means = totals / counts.clip(min=1)
        # Unifloral counts an unplayed policy as 0 here, which then beats any negative score.
        found.append(truths[policies[trials, np.where(counts > 0, means, -np.inf).argmax(1)]])
    return np.array(found)
