"""Arithmetic on episodes that lie end to end in flat rows."""

import numpy as np


def episode_ids(ends: np.ndarray) -> np.ndarray:
    """Each row's episode, counted from 0, given which rows end one."""
    return np.cumsum(ends, dtype=np.int64) - ends


def episode_starts(episode: np.ndarray) -> np.ndarray:
    """The first row of each episode, given each row's episode."""
    return np.flatnonzero(np.r_[True, episode[1:] != episode[:-1]])


def episode_lengths(episode: np.ndarray) -> np.ndarray:
    return np.diff(episode_starts(episode), append=len(episode))


def episode_sums(values: np.ndarray, episode: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, episode_starts(episode), dtype=np.float64)


def timesteps(episode: np.ndarray) -> np.ndarray:
    return np.arange(len(episode)) - np.repeat(episode_starts(episode), episode_lengths(episode))


def following(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Row i+1 where `known`, and elsewhere row i itself as a placeholder."""
    return values[np.arange(len(values)) + known]
