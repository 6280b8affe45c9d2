"""The row source of model-based training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from offbench.dynamics.config import RolloutConfig
from offbench.dynamics.rollouts import ModelEnv, Rollouts, Trajectories
from offbench.engine.engine import Engine
from offbench.experiment.config import Trial
from offbench.nets.noise import Stream
from offbench.nets.per_trial import stack_settings
from offbench.per_trial import per_trial_values
from offbench.replay.rows import packed_width, unpack
from offbench.replay.stores import EPISODE_STRIDE, RingBuffer, Store
from offbench.schedule import Schedule
from offbench.training.phases.phase import RowSource

KEPT_ROLLOUTS = 256


def rollout_settings(trials: Sequence[Trial], device: torch.device) -> RolloutConfig:
    """Those of a stack, with a tensor for each that may differ between its trials."""
    configs = [each for trial in trials if (each := trial.config.settings.rollouts)]
    return stack_settings(configs[0], [per_trial_values(each) for each in configs], device)


class ModelRollouts(RowSource):
    """Rolls real states forward in the model, and keeps the latest rounds in `ring`."""

    rollout_length: Tensor
    latest: Trajectories
    """The first few rollouts of the last round."""

    def __init__(
        self, env: ModelEnv, real: Store, seeds: tuple[int, ...], steps: int, engine: Engine
    ) -> None:
        super().__init__()
        settings = env.settings
        assert settings.rollouts is not None
        self.period, self.count, self.sample_real = settings.rollout_every, settings.rollouts, real.sample
        self.obs_dim = env.model.state_low.shape[-1]
        self.settings, self.horizon = settings, Schedule.parse(settings.horizon, steps)
        self.starts = Stream(seeds, "rollout starts", engine.device)
        self.rollouts = Rollouts(env, self.count, Stream(seeds, "rollouts", engine.device), engine)
        width = packed_width(self.obs_dim, env.scaling.action_low.shape[-1])
        self.ring = RingBuffer(len(seeds), settings.capacity, width, engine.device)
        self.ring.is_real = False
        self.register_buffer("rollout_length", torch.zeros(len(seeds), 1, device=engine.device))

    def refresh(self, step: int) -> None:
        starts = unpack(self.sample_real(self.starts.at(step), self.count), self.obs_dim).obs
        number, horizon = step // self.period, self.horizon.whole_at(step)
        drawn = number * self.rollouts.chunks * self.settings.longest_horizon
        table, valid = self.rollouts(starts, drawn, horizon)
        self.latest = Trajectories(table[:, :KEPT_ROLLOUTS].clone(), valid[:, :KEPT_ROLLOUTS].clone())
        episode = torch.arange(number * self.count, (number + 1) * self.count, device=table.device)
        place = episode.unsqueeze(1) * EPISODE_STRIDE + torch.arange(horizon, device=table.device)
        for slot in range(len(table)):
            self.ring.add(slot, table[slot][valid[slot]], place[valid[slot]])
        self.ring.recent.fill_(self.count * horizon * self.settings.rounds_kept)
        self.rollout_length.copy_(valid.sum(2).float().mean(1, keepdim=True))
        for slot in (self.ring.written == 0).nonzero()[:, 0].tolist():  # It would train on blanks.
            self.failures[slot] = (
                "Every rollout diverged at once. Check the dynamics fit and the data's scale."
            )

    def metrics(self, slot: int) -> dict[str, float]:
        return {"rollout_length": float(self.rollout_length[slot])} if self.ring.written[slot] else {}
