"""What `offbench info` says of a dataset."""

import logging
from dataclasses import asdict
from typing import Any

from offbench.data.audit import audit
from offbench.data.dataset import Dataset

log = logging.getLogger(__name__)


def summarize(dataset: Dataset) -> dict[str, Any]:
    """Counts, returns and every warning. The audit's findings are logged too, as loading logged the rest."""
    returns, task, findings = dataset.episode_returns, dataset.task, audit(dataset)
    for finding in findings:
        log.warning(finding)
    statistics = {
        "reward_sum": returns.sum(),
        "return_mean": returns.mean(),
        "return_std": returns.std(),
        "return_min": returns.min(),
        "return_max": returns.max(),
    }
    return {
        "name": dataset.origin.label,
        "transitions": len(dataset),
        "episodes": len(returns),
        "terminals": int(dataset.terminated.sum()),
        **{name: float(value) if dataset.has_rewards else None for name, value in statistics.items()},
        "score_mean": dataset.mean_score,
        "observation_dim": dataset.observation_dim,
        "observation_keys": dict(dataset.observation_layout or ()),
        "action_dim": dataset.action_dim,
        "discrete": dataset.discrete,
        "action_bounds": asdict(dataset.action_bounds),
        "env": task.env_id if task else None,
        "origin": asdict(dataset.origin),
        "fingerprint": dataset.fingerprint,
        "warnings": list_warnings(dataset) + findings,
    }


def announce(dataset: Dataset, after: Dataset | None = None) -> Dataset:
    """Log a dataset's warnings, less those already given for the one that it was made from."""
    given = list_warnings(after) if after else []
    for warning in list_warnings(dataset):
        if warning not in given:
            log.warning(warning)
    return dataset


def list_warnings(dataset: Dataset) -> list[str]:
    """What a user should know on every load. The audit goes further, and takes longer."""
    warnings, task = list(dataset.notes), dataset.task
    if not dataset.has_rewards:
        warnings.append("There are no rewards, so only bc can learn from this.")
    elif stranded := int((~dataset.has_target).sum()):
        warnings.append(
            f"Rows that end a timed-out episode and have no next observation: {stranded:,}. They count "
            "toward returns, and are left out of value and model training."
        )
    if not dataset.has_whole_episodes:
        warnings.append("These rows were taken out of their episodes, so returns add up the kept rows only.")
    longest = int(dataset.timestep.max()) + 1
    if task and task.time_limit and dataset.comparable_returns and longest > task.time_limit + 1:
        warnings.append(
            f"An episode has {longest:,} rows, more than the time limit of {task.time_limit:,}. If timeouts "
            "are missing, returns are merged and resets pass for steps."
        )
    low, high = dataset.action_bounds.arrays()
    if outside := int(((dataset.actions < low) | (dataset.actions > high)).any(1).sum()):
        warnings.append(f"{outside:,} rows have actions outside the bounds. Training clips them.")
    return warnings
