"""Zhao et al., "Adaptive Behavior Cloning Regularization for Stable Offline-to-Online RL" (2022).

The running average of returns starts from the first training episode. The authors' code starts it from an
evaluation, but here evaluating never changes training. The critics' errors are summed and not averaged, which
Adam does not notice.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from offbench.agents.base import DataStats, Idle, RunKind, Setup
from offbench.agents.td3 import TD3, TD3Config
from offbench.errors import InputError
from offbench.nets.actors import DeterministicActor
from offbench.nets.axes import MEMBER, mean_per_seed
from offbench.nets.initialization import truncated_normal
from offbench.nets.layers import MLPConfig
from offbench.nets.lengths import any_count
from offbench.nets.noise import Noise
from offbench.nets.values import Critics
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Count, NonNegative, Real

AVERAGE_RATE = 0.05


@dataclass(frozen=True)
class REDQBCConfig(TD3Config):
    critics: Count = 10
    bc_weight: PerTrial[NonNegative] = 0.4
    """While pretraining."""
    max_bc_weight: PerTrial[NonNegative] = 0.4
    """While fine-tuning."""
    kp: PerTrial[NonNegative] = 3e-5
    kd: PerTrial[NonNegative] = 1e-4
    target_score: PerTrial[Real] = 1.05
    low_return: Real | None = None
    high_return: Real | None = None
    """The returns that count as 0 and 1."""

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        controller = ("kp", "kd", "target_score", "low_return", "high_return")
        if not self.kp:
            yield "target_score", "a kp above 0"
        if not self.max_bc_weight:
            yield from ((key, "a max_bc_weight above 0") for key in controller)
        if run.online_steps == 0:
            yield from ((key, "--online-steps") for key in (*controller, "max_bc_weight"))


class REDQBC(TD3[REDQBCConfig]):
    """TD3+BC with ten critics, whose cloning weight follows its returns while it fine-tunes."""

    defaults = REDQBCConfig()
    default_steps, default_online_steps, warmup_steps = 1_000_000, 250_000, 0
    online = OnlineConfig(updates_per_step=10.0, exploration_std=0.1, keep="random", capacity=200_000)
    critic_init = MLPConfig(truncated_normal)
    online_weight: Tensor
    average: Tensor
    episodes: Tensor

    def __init__(self, config: REDQBCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.offline_steps = any_count(setup.steps)
        first = [[self._first_online_weight(slot)] for slot in range(len(setup.seeds))]
        self.register_buffer("online_weight", torch.tensor(first, dtype=torch.float32))
        for name, value in (("average", 0.0), ("episodes", 0)):
            self.register_buffer(name, torch.full((len(setup.seeds), 1), value))

    @classmethod
    def resolve(cls, config: REDQBCConfig, stats: DataStats) -> REDQBCConfig:
        low, high = stats.reference_returns or (stats.worst_return, stats.best_return)
        low = low if config.low_return is None else config.low_return
        high = high if config.high_return is None else config.high_return
        if low >= high:
            if config.low_return is not None or config.high_return is not None:
                raise InputError(f"low_return is {low:g}, and must be below high_return, {high:g}. Set both.")
            high = low + max(1, abs(low))  # Every episode has one return.
        return replace(config, low_return=low, high_return=high)

    def networks(self, noise: Noise) -> tuple[DeterministicActor, Critics]:
        return self.make_actor(DeterministicActor, noise), self.make_critics(noise, self.config.critics)

    def next_value(self, batch: Batch, next_action: Tensor, noise: Noise) -> Tensor:
        count = self.config.critics
        first = noise.integers(count, 1)
        pair = torch.stack([first, (first + 1 + noise.integers(count - 1, 1)) % count], MEMBER)
        return self.critics.target(batch.next_obs, next_action).take_along_dim(pair, MEMBER).amin(MEMBER)

    def policy_value(self, batch: Batch, action: Tensor) -> Tensor:
        return self.critics(batch.obs, action).mean(MEMBER)

    def actor_loss(self, batch: Batch, action: Tensor, q: Tensor) -> Tensor:
        """α (π(s) − a)² − Q(s, π(s)) / mean |Q|."""
        is_online = self.critics.adam.count.unsqueeze(1) > self.offline_steps
        alpha = torch.where(is_online, self.online_weight, self.config.bc_weight)
        return alpha * (action - batch.action).square().mean(-1) - q / mean_per_seed(q.abs()).detach()

    def on_episode_end(self, slot: int, episode: Batch) -> dict[str, float]:
        config = self.config_of(slot)
        assert config.low_return is not None
        assert config.high_return is not None
        score = (float(episode.reward.sum()) - config.low_return) / (config.high_return - config.low_return)
        average = float(self.average[slot]) if self.episodes[slot] else score
        change = config.kp * (average - config.target_score) + config.kd * max(0, average - score)
        self.online_weight[slot].add_(len(episode.reward) * change).clamp_(0, config.max_bc_weight)
        self.average[slot] = average + AVERAGE_RATE * (score - average)
        self.episodes[slot] += 1
        return {"bc_weight": float(self.online_weight[slot])}

    def restore(self, slot: int, snapshot: Mapping[str, Tensor]) -> None:
        """The snapshot may be of a run with other weights of cloning, which this one starts from."""
        super().restore(slot, snapshot)
        if not self.episodes[slot]:
            self.online_weight[slot] = self._first_online_weight(slot)
        self.online_weight[slot].clamp_(max=self.config_of(slot).max_bc_weight)

    def _first_online_weight(self, slot: int) -> float:
        config = self.config_of(slot)
        return min(config.bc_weight, config.max_bc_weight)
