"""Yu et al., "COMBO: Conservative Offline Model-Based Policy Optimization" (2021).

The critics minimize β (E_ρ Q(s, a) − E_D Q(s, a)), plus the TD error on both real and imagined rows. D is the
data, ρ has the states that `push_down` names, and β is `min_q_weight`. No uncertainty lowers the rewards.

The soft maximum is OfflineRL-Kit's, for which the presets' weights were tuned: a mean of log-sum-exps of
three values, one of each kind of proposal, where CQL has one over them all. The critics step before the
actor, as in the paper; OfflineRL-Kit steps the actor first.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from offbench.agents.base import DataStats
from offbench.agents.cql import CQL, CQLConfig
from offbench.dynamics.config import RolloutConfig
from offbench.errors import InputError
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.axes import MEMBER, mean_per_seed
from offbench.nets.layers import PLAIN
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, Positive, Scheduled


@dataclass(frozen=True)
class COMBOConfig(CQLConfig):
    normalize: Flag = False
    actor_lr: PerTrial[Positive] = 1e-4
    actor_lr_decay: Flag = True
    temperature_lr: PerTrial[Positive] = 1e-4
    min_q_weight: PerTrial[Scheduled] = 0.5
    push_down: Literal["all", "imagined"] = "all"


class COMBO(CQL[COMBOConfig]):
    """CQL on real and imagined rows, pushing values up on the real ones alone."""

    defaults = COMBOConfig()
    rollouts = RolloutConfig(real_ratio=0.5, horizon=5)
    needs = ("is_real",)
    actor_head, actor_init, critic_init = SquashedGaussianActor, PLAIN, PLAIN

    @classmethod
    def resolve(cls, config: COMBOConfig, stats: DataStats) -> COMBOConfig:
        if not 0 < stats.real_rows < config.batch_size + (config.push_down == "all"):
            raise InputError(
                f"combo weighs real rows against imagined ones, and {stats.real_rows} of a batch's "
                f"{config.batch_size} would be real. Set a real_ratio such as 0.5."
            )
        return config

    def gap(self, batch: Batch, q: Tensor, proposed: Tensor, log_density: Tensor) -> Tensor:
        soft_maximum = (proposed - log_density).logsumexp(2).mean(2)
        pushed_down = (
            ~batch.is_real if self.config.push_down == "imagined" else torch.ones_like(batch.is_real)
        )
        return _mean_over(pushed_down, soft_maximum) - _mean_over(batch.is_real, q)


def _mean_over(rows: Tensor, values: Tensor) -> Tensor:
    """`[seed, member, 1]`."""
    share = rows / mean_per_seed(rows.float())
    return (share.unsqueeze(MEMBER) * values).mean(-1, keepdim=True)
