"""What `offbench info` says of a dataset."""

from dataclasses import asdict
from typing import Any

from offbench.data.dataset import Dataset


def summarize(dataset: Dataset) -> dict[str, Any]:
    returns, task = dataset.episode_returns, dataset.task
    return {
        "name": dataset.origin.label,
        "transitions": len(dataset),
        "episodes": len(returns),
        "terminals": int(dataset.terminated.sum()),
        "reward_sum": float(returns.sum()),
        "return_mean": float(returns.mean()),
        "return_std": float(returns.std()),
        "return_min": float(returns.min()),
        "return_max": float(returns.max()),
        "score_mean": task.score(float(returns.mean())) if task and dataset.has_whole_episodes else None,
        "observation_dim": dataset.observation_dim,
        "action_dim": dataset.action_dim,
        "discrete": dataset.discrete,
        "action_bounds": None if dataset.discrete else asdict(dataset.action_bounds),
        "env": task.env_id if task else None,
        "origin": asdict(dataset.origin),
        "fingerprint": dataset.fingerprint,
        "warnings": list_warnings(dataset),
    }


def list_warnings(dataset: Dataset) -> list[str]:
    """What a user should know before trusting numbers from this dataset."""
    warnings = list(dataset.notes)
    if stranded := int((~dataset.has_target).sum()):
        warnings.append(
            f"{stranded:,} rows end a timed-out episode and have no next observation. They count toward "
            "returns, and are left out of value and model training."
        )
    if not dataset.has_whole_episodes:
        warnings.append("These rows were taken out of their episodes, so returns add up the kept rows only.")
    if not dataset.discrete:
        low, high = dataset.action_bounds.arrays()
        if outside := int(((dataset.actions < low) | (dataset.actions > high)).any(1).sum()):
            warnings.append(f"{outside:,} rows have actions outside the bounds. Training clips them.")
    return warnings
