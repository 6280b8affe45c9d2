import numpy as np

from offbench.data.episodes import episode_sums
from offbench.distillation.request import Request


def select(request: Request) -> np.ndarray:
    """What a teacher would most likely have done: the logged actions nearest to its own."""
    dataset = request.dataset
    low, high = dataset.action_bounds.arrays()
    gap = request.teacher.actions() - dataset.actions.clip(low, high)
    distance = np.linalg.norm(gap / np.where(high > low, high - low, 1), axis=1)
    if dataset.discrete:
        # Choices only agree or differ. A slight jitter breaks the many ties at random.
        distance = (distance > 0) + 1e-9 * request.rng.random(len(dataset))
    if request.unit == "episode":
        distance = episode_sums(distance, dataset.episode) / dataset.episode_lengths
    return request.keep_highest(-distance)
