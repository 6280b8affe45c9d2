"""Sun et al., "Model-Bellman Inconsistency for Model-based Offline Reinforcement Learning" (2023).

As in the authors' code, the target has no entropy, and the uncertainty is not discounted. That code floors
the target at 0, which erases negative rewards, so by default the floor here is the lowest value that the
data's rewards allow. The critics' errors are summed and not averaged, which Adam does not notice.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from offbench.agents.base import DataStats, Setup
from offbench.agents.mopo import MOPOConfig
from offbench.agents.sac import SAC
from offbench.dynamics.config import RolloutConfig
from offbench.nets.axes import MEMBER
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, NonNegative, Real


@dataclass(frozen=True)
class MOBILEConfig(MOPOConfig):
    uncertainty_weight: PerTrial[NonNegative] = 0.5
    model_draws: Count = 10
    value_floor: PerTrial[Real | None] = None


class MOBILE(SAC[MOBILEConfig]):
    """SAC on model rollouts, penalized where the model's members lead to different values."""

    defaults = MOBILEConfig()
    default_steps, default_online_steps, warmup_steps = 3_000_000, 0, 0
    rollouts = RolloutConfig(real_ratio=0.05, horizon=5)
    needs = ("is_real", "imagined_next_obs", "reward_unit")

    def __init__(self, config: MOBILEConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.model_draws = self.inputs_per_row = config.model_draws

    @classmethod
    def resolve(cls, config: MOBILEConfig, stats: DataStats) -> MOBILEConfig:
        if config.value_floor is not None:
            return config
        return replace(config, value_floor=stats.lowest_value(config.discount))

    def td_target(self, batch: Batch, noise: Noise) -> Tensor:
        """y = r − β U(s, a) + γ min Q(s', a'), where U is 0 on real rows and β is `uncertainty_weight`."""
        u = torch.where(batch.is_real, 0, self.inconsistency(batch, noise))
        reward = batch.reward - self.config.uncertainty_weight * u
        target = reward + batch.discount * self.value(batch.next_obs, noise)
        floor = self.config.value_floor
        return target if floor is None else target.clamp(min=floor / batch.reward_unit)

    def inconsistency(self, batch: Batch, noise: Noise) -> Tensor:
        """U(s, a): the deviation, over the model's elites, of the mean value of each one's next states."""
        drawn = batch.imagined_next_obs
        by_elite = self.value(drawn.flatten(1, 3), noise).view(drawn.shape[:-1]).mean(2)
        return by_elite.std(1, correction=min(1, drawn.shape[1] - 1))

    def value(self, obs: Tensor, noise: Noise) -> Tensor:
        return self.critics.target(obs, self.actor.sample(obs, noise)[0]).amin(MEMBER)
