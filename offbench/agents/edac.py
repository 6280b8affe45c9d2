"""EDAC, from An et al., "Uncertainty-Based Offline RL with Diversified Q-Ensemble" (2021).

As in the authors' code, the similarity of two gradients is their cosine. The paper writes an inner product.
With one action dimension a cosine is ±1 and has no gradient, so EDAC is then SAC-N.
"""

from dataclasses import dataclass

from torch import Tensor

from offbench.agents.base import Metrics
from offbench.agents.sac_n import SACN, SACNConfig
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import NonNegative


@dataclass(frozen=True)
class EDACConfig(SACNConfig):
    eta: PerTrial[NonNegative] = 1.0


class EDAC(SACN[EDACConfig]):
    """SAC-N whose critics are pushed to slope in different directions at the data's actions."""

    defaults = EDACConfig()

    def values_and_penalty(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor, Metrics]:
        q, slopes = self.critics.with_slopes(batch.obs, batch.action)
        similarity = self.similarity(slopes)
        loss = self.diversity_loss(similarity)
        return q, loss, {"similarity": similarity, "diversity_loss": loss}

    def diversity_loss(self, similarity: Tensor) -> Tensor:
        return self.config.eta * similarity

    def similarity(self, slopes: Tensor) -> Tensor:
        """Σ_{i≠j} cos(∇_a Q_i, ∇_a Q_j) / (N − 1), from `[seed, member, row, action]`."""
        directions = slopes / (slopes.norm(dim=-1, keepdim=True) + 1e-10)
        if slopes.shape[-1] == 1:  # Its gradient would be rounding error, divided by a small slope.
            directions = directions.detach()
        # The sum over all ordered pairs, less those of a critic with itself.
        pairs = directions.sum(MEMBER).square().sum(-1) - directions.square().sum((MEMBER, -1))
        return pairs / max(1, self.config.critics - 1)
