"""Offline reinforcement-learning benchmarks: distill a dataset, train agents, report scores.

The names here, with those in `offbench.parts` and `offbench.agents`, are the whole public interface. Each is
imported on first use, so that torch loads only for those that need it.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offbench.api.checking import check_agent
    from offbench.api.collecting import collect, load_replay
    from offbench.api.datasets import load_dataset, make_env, save_dataset
    from offbench.api.diagnosing import diagnose_dynamics
    from offbench.api.distilling import distill
    from offbench.api.dynamics import fit_dynamics
    from offbench.api.estimating import estimate
    from offbench.api.exporting import export
    from offbench.api.policies import evaluate, load_policy
    from offbench.api.reports import learning_curves, report
    from offbench.api.training import train
    from offbench.data.dataset import Dataset
    from offbench.errors import InputError
    from offbench.replay.buffer import ReplayBuffer
    from offbench.replay.mixing import mixed_batch
    from offbench.replay.rows import Batch
    from offbench.reporting.plots.aggregates import plot_aggregates, plot_profiles
    from offbench.reporting.plots.candidates import plot_estimates
    from offbench.reporting.plots.curves import plot_curves
    from offbench.reporting.plots.datasets import plot_dataset, plot_subset
    from offbench.reporting.plots.dynamics import plot_diagnosis
    from offbench.reporting.plots.scores import plot_budgets
    from offbench.reporting.plots.sensitivity import plot_sensitivity
    from offbench.reporting.plots.tuning import plot_tuning
    from offbench.reproduction.running import rerun
    from offbench.sweeps.progress import status
    from offbench.sweeps.running import sweep

_HOMES = {
    "Batch": "replay.rows",
    "Dataset": "data.dataset",
    "InputError": "errors",
    "ReplayBuffer": "replay.buffer",
    "check_agent": "api.checking",
    "collect": "api.collecting",
    "diagnose_dynamics": "api.diagnosing",
    "distill": "api.distilling",
    "estimate": "api.estimating",
    "evaluate": "api.policies",
    "export": "api.exporting",
    "fit_dynamics": "api.dynamics",
    "learning_curves": "api.reports",
    "load_dataset": "api.datasets",
    "load_policy": "api.policies",
    "load_replay": "api.collecting",
    "make_env": "api.datasets",
    "mixed_batch": "replay.mixing",
    "plot_aggregates": "reporting.plots.aggregates",
    "plot_budgets": "reporting.plots.scores",
    "plot_curves": "reporting.plots.curves",
    "plot_dataset": "reporting.plots.datasets",
    "plot_diagnosis": "reporting.plots.dynamics",
    "plot_estimates": "reporting.plots.candidates",
    "plot_profiles": "reporting.plots.aggregates",
    "plot_sensitivity": "reporting.plots.sensitivity",
    "plot_subset": "reporting.plots.datasets",
    "plot_tuning": "reporting.plots.tuning",
    "report": "api.reports",
    "rerun": "reproduction.running",
    "save_dataset": "api.datasets",
    "status": "sweeps.progress",
    "sweep": "sweeps.running",
    "train": "api.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'offbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"offbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
