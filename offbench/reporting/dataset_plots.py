"""A dataset's returns and coverage."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from offbench.data.dataset import Dataset
from offbench.reporting.plots import COLOURS

MAX_ROWS = 200_000
MAX_ACTION_LINES = 7


def plot_dataset(dataset: Dataset) -> Figure:
    """Episode returns, the observations' first two principal components, and the actions."""
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    figure.suptitle(dataset.origin.label, parse_math=False)
    returns, states, actions = figure.subplots(1, 3)
    rows = np.random.default_rng(0).choice(len(dataset), min(len(dataset), MAX_ROWS), replace=False)
    _draw_returns(returns, dataset)
    _draw_states(states, dataset.observations[rows].astype(float))
    _draw_actions(actions, dataset.actions[rows].astype(float), dataset.discrete)
    for axes in (returns, states, actions):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_returns(axes: Axes, dataset: Dataset) -> None:
    if not dataset.has_rewards:
        axes.text(0.5, 0.5, "no rewards", ha="center")
        axes.set_axis_off()
        return
    axes.hist(dataset.episode_returns, bins=_bins(dataset.episode_returns), color=COLOURS[0])
    axes.set(
        xlabel="episode return" if dataset.has_whole_episodes else "sum of the kept rewards",
        ylabel="episodes",
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if dataset.mean_score is not None and dataset.task and dataset.task.reference_returns:
        for reference, score, style in zip(
            dataset.task.reference_returns, (0, 100), (":", "--"), strict=True
        ):
            axes.axvline(reference, color="black", linestyle=style, linewidth=1, label=f"score {score}")
        axes.legend(framealpha=1)


def _draw_states(axes: Axes, observations: np.ndarray) -> None:
    if observations.shape[1] == 1:
        axes.hist(observations, bins=_bins(observations), color=COLOURS[0])
        axes.set(xlabel="observation", ylabel="rows")
        return
    labels = ["observation 0", "observation 1"]
    if observations.shape[1] > 2:
        std = observations.std(0)
        standardized = (observations - observations.mean(0)) / np.where(std > 0, std, 1)
        variances, directions = np.linalg.eigh(standardized.T @ standardized)
        observations = standardized @ directions[:, :-3:-1]
        labels = [
            f"principal component {place} ({variances[-place] / (variances.sum() or 1):.0%})"
            for place in (1, 2)
        ]
    cells = axes.hexbin(
        observations[:, 0], observations[:, 1], gridsize=45, bins="log", mincnt=1, linewidths=0.1
    )
    axes.figure.colorbar(cells, label="rows")
    axes.set(xlabel=labels[0], ylabel=labels[1])


def _draw_actions(axes: Axes, actions: np.ndarray, discrete: bool) -> None:
    axes.set(xlabel="action", ylabel="rows")
    if discrete:
        axes.bar(*np.unique(actions, return_counts=True), color=COLOURS[0])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif actions.shape[1] > MAX_ACTION_LINES:
        axes.hist(actions.ravel(), bins=_bins(actions), color=COLOURS[0])
        axes.set(xlabel=f"action, all {actions.shape[1]} dimensions", ylabel="values")
    else:
        for column, colour in zip(range(actions.shape[1]), COLOURS, strict=False):
            axes.hist(
                actions[:, column], bins=_bins(actions), histtype="step", color=colour, label=str(column)
            )
        if actions.shape[1] > 1:
            axes.legend(title="dimension", ncols=2, fontsize="small")


def _bins(values: np.ndarray) -> list[float]:
    margin = 0 if values.max() > values.min() else max(0.5, abs(values.max()) / 100)
    return np.linspace(values.min() - margin, values.max() + margin, 41).tolist()
