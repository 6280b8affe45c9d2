"""Yu et al., "MOPO: Model-based Offline Policy Optimization" (2020), with OfflineRL-Kit's settings.

MOPO is SAC on a model's short rollouts, with the reward

    r̃(s, a) = r̂(s, a) − λ u(s, a),    u(s, a) = max_i ‖Σ_i(s, a)‖_F,

where Σ_i is the deviation that member i predicts. λ is `penalty`, and u is `penalty_kind`, which
`dynamics/penalties.py` defines. `dynamics/rollouts.py` applies them, so the update here is SAC's own.
"""

from dataclasses import dataclass

from offbench.agents.sac import SAC, SACConfig
from offbench.dynamics.config import RolloutConfig
from offbench.per_trial import PerTrial
from offbench.settings import Flag, Positive


@dataclass(frozen=True)
class MOPOConfig(SACConfig):
    actor_lr: PerTrial[Positive] = 1e-4
    actor_lr_decay: Flag = True
    temperature_lr: PerTrial[Positive] = 1e-4
    max_temperature: PerTrial[Positive | None] = 1.0


class MOPO(SAC[MOPOConfig]):
    """SAC on model rollouts, with rewards penalized by the model's uncertainty."""

    defaults = MOPOConfig()
    default_steps, default_online_steps, warmup_steps = 3_000_000, 0, 0
    rollouts = RolloutConfig(real_ratio=0.05, horizon=5, penalty=0.5, penalty_kind="aleatoric")
