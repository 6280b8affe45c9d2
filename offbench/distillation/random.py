import numpy as np

from offbench.distillation.request import Request


def select(request: Request) -> np.ndarray:
    """A uniform sample without replacement: the control for every other method."""
    return request.keep_highest(request.rng.permutation(request.units))
