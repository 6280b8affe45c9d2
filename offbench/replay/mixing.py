"""Real and imagined rows in one batch, for a user's own loop."""

import torch

from offbench.replay.buffer import ReplayBuffer
from offbench.replay.rows import Batch, Rows
from offbench.settings import Count, Share, checked, share_of


def mixed_batch(real: ReplayBuffer, imagined: ReplayBuffer, size: int, real_ratio: float) -> Batch:
    """`floor(size * real_ratio)` real rows, then imagined ones, all through the real buffer's scaling.

    While `imagined` is empty the batch is all real, unless `real_ratio` is 0.
    """
    size = checked("size", size, Count)
    real_rows = share_of(size, checked("real_ratio", real_ratio, Share))
    if real_ratio > 0 and not len(imagined):
        real_rows = size
    parts = zip(real.sample_raw(real_rows), imagined.sample_raw(size - real_rows), strict=True)
    return real.scaling.batch(Rows(*map(torch.cat, parts)), real.discount)
