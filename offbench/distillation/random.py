"""A uniform sample without replacement: the control for every other method."""

from dataclasses import dataclass

import numpy as np

from offbench.distillation.request import Request


@dataclass(frozen=True)
class Settings:
    pass


def select(request: Request, settings: Settings) -> np.ndarray:
    dataset = request.dataset
    units = len(dataset.episode_lengths) if request.unit == "episode" else len(dataset)
    return request.keep_highest(request.rng.permutation(units))
