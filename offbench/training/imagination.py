"""The row source of model-based training."""

import torch
from torch import Tensor

from offbench.dynamics.rollouts import Rollouts, World
from offbench.engine.engine import Engine
from offbench.nets.noise import Stream
from offbench.replay.rows import unpack
from offbench.replay.stores import Ring, SharedRows
from offbench.training.phase import RowSource


class ModelRollouts(RowSource):
    """Rolls real states forward in the model, and keeps the latest rounds in `ring`."""

    rollout_length: Tensor

    def __init__(self, world: World, real: SharedRows, seeds: tuple[int, ...], engine: Engine) -> None:
        super().__init__()
        settings = world.settings
        assert settings.rollouts is not None
        self.period, self.count, self.real = settings.rollout_every, settings.rollouts, real
        self.obs_dim = world.model.state_low.shape[-1]
        self.starts = Stream(seeds, "rollout starts", engine.device)
        self.rollouts = Rollouts(world, self.count, Stream(seeds, "rollouts", engine.device), engine)
        self.ring = Ring(len(seeds), settings.capacity, real.table.shape[1], engine.device)
        self.register_buffer("rollout_length", torch.zeros(len(seeds), 1, device=engine.device))

    def refresh(self, step: int) -> None:
        starts = unpack(self.real.sample(self.starts.at(step), self.count), self.obs_dim).obs
        table, valid = self.rollouts(starts, step // self.period)
        for slot in range(len(table)):
            self.ring.add(slot, table[slot][valid[slot]])
        # A seed with no imagined row at all would train on blanks. NaN fails it, as a NaN loss does.
        length = valid.sum(2).float().mean(1, keepdim=True)
        self.rollout_length.copy_(torch.where(self.ring.written > 0, length, torch.nan))

    def metrics(self) -> dict[str, Tensor]:
        return {"rollout_length": self.rollout_length}
