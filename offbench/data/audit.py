"""Faults that load without an error, and that a user should hear of before trusting a number."""

import hashlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from offbench.data.dataset import Dataset
from offbench.data.episodes import episode_starts
from offbench.data.validation import describe_rows
from offbench.tasks.termination import RULES

JUMP_FACTOR = 3
"""A step is a jump if it is this many times the size that 99% of the steps stay under."""
SETTLING_STEPS = 5
"""A robot that has just been put down moves more than it ever does later."""
SCORE_RANGE = (-25, 175)
MIN_DUPLICATE_ROWS = 2


def audit(dataset: Dataset) -> list[str]:
    checks = (
        _jumps,
        _missing_terminals,
        _constant_columns,
        _duplicates,
        _stubs,
        _implausible_returns,
    )
    return [finding for check in checks for finding in check(dataset)]


def _jumps(dataset: Dataset) -> Iterator[str]:
    known = dataset.has_next_observation
    if not known.any():
        return
    size = np.zeros(len(dataset))
    for column in range(dataset.observation_dim):
        change = (
            np.subtract(dataset.next_observations[:, column], dataset.observations[:, column], dtype=float)
            ** 2
        )
        change[~known] = 0
        # A column that rarely moves, such as a switch or a goal, says nothing of the usual step.
        if np.count_nonzero(change) > known.sum() / 2:
            size += change / change.mean()
    usual = np.quantile(size[known], 0.99, method="lower")
    if (jumps := (size > JUMP_FACTOR**2 * usual) & (dataset.timestep >= SETTLING_STEPS)).any() and usual > 0:
        yield (
            f"The observation jumps inside an episode on {describe_rows(jumps)}. If those are resets, flags "
            "are missing: add them, or give --time-limit."
        )


def _missing_terminals(dataset: Dataset) -> Iterator[str]:
    if dataset.task and dataset.task.termination in RULES and dataset.comparable_returns:
        falls = RULES[dataset.task.termination](dataset.next_observations) & dataset.has_next_observation
        if (missing := falls & ~dataset.terminated & ~dataset.truncated).any():
            rows = describe_rows(missing)
            yield f"{dataset.task.env_id} would end the episode on {rows}, where the data has no flag."


def _constant_columns(dataset: Dataset) -> Iterator[str]:
    for kind, values in (("Observation", dataset.observations), ("Action", dataset.actions)):
        if (constant := np.flatnonzero(values.min(0) == values.max(0))).size and len(dataset) > 1:
            spans = np.split(constant, np.flatnonzero(np.diff(constant) > 1) + 1)
            named = ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else f"{span[0]}" for span in spans)
            yield f"{kind} columns that are constant: {named}."
    if dataset.has_rewards and len(dataset) > 1 and not dataset.rewards.any():
        yield "Every reward is 0, so there is nothing to prefer one action by."


def _duplicates(dataset: Dataset) -> Iterator[str]:
    copies: Counter[bytes] = Counter()
    for start, length in zip(episode_starts(dataset.episode), dataset.episode_lengths, strict=True):
        if length >= MIN_DUPLICATE_ROWS:
            rows = slice(start, start + length)
            copies[
                hashlib.sha256(
                    dataset.observations[rows].tobytes() + dataset.actions[rows].tobytes()
                ).digest()
            ] += 1
    if duplicates := copies.total() - len(copies):
        yield f"{duplicates:,} episodes are duplicates of earlier ones, and can leak into a holdout."


def _stubs(dataset: Dataset) -> Iterator[str]:
    if dataset.has_rewards and dataset.has_whole_episodes and (stubs := dataset.is_stub).any():
        yield (
            f"Episodes that were cut off early: {stubs.sum():,}. Their partial returns count; the others "
            f"average {dataset.episode_returns[~stubs].mean():.6g}."
        )


def _implausible_returns(dataset: Dataset) -> Iterator[str]:
    score = dataset.mean_score
    if score is not None and dataset.task and not SCORE_RANGE[0] <= score <= SCORE_RANGE[1]:
        yield (
            f"The mean return scores {score:.0f} against the references {dataset.task.reference_returns}. "
            "Check the rewards' scale, the episode ends and the environment."
        )
