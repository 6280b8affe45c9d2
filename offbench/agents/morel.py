"""Kidambi et al., "MOReL: Model-Based Offline Reinforcement Learning" (2020), as Unifloral runs it.

A rollout halts, with the reward −κ, at a pair that the model does not know:

    max_{i,j} ‖f_i(s, a) − f_j(s, a)‖₂ > threshold,

where f_i is member i's next state. −κ is `halt_reward`, and the threshold is `halt_threshold` times the
largest such distance on the data. `dynamics/rollouts.py` applies them. The paper plans in that model by
natural policy gradient. Unifloral, and this, train SAC-N on short rollouts.
"""

from dataclasses import dataclass

from offbench.agents.sac_n import SACN, SACNConfig
from offbench.dynamics.config import RolloutConfig
from offbench.per_trial import PerTrial
from offbench.settings import Positive


@dataclass(frozen=True)
class MOReLConfig(SACNConfig):
    actor_lr: PerTrial[Positive] = 1e-4
    critic_lr: PerTrial[Positive] = 1e-4
    temperature_lr: PerTrial[Positive] = 1e-4


class MOReL(SACN[MOReLConfig]):
    """SAC-N on model rollouts that halt, at a cost, where the model is unsure."""

    defaults = MOReLConfig()
    rollouts = RolloutConfig(real_ratio=0.01, horizon=5, halt=True)
