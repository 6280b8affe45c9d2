"""DOPE's policies (Fu et al., 2021), and datasets collected from them in D4RL's own environments."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from offbench import Dataset
from offbench.catalog.lookup import find_task
from offbench.evaluation.recording import record
from offbench.nets.noise import Stream
from offbench.policies.runner import Runner
from offbench.replay.export import as_dataset
from offbench.replay.stores import EPISODE_STRIDE

SNAPSHOTS = range(11)


class DopePolicy(Runner):
    """One snapshot, which samples its actions, or else takes their mode."""

    can_be_copied = True

    def __init__(self, file: Path, samples: bool = True) -> None:
        with np.load(file) as arrays:
            self.weights = {name: torch.tensor(arrays[name]).float() for name in arrays if "/" in name}
            self.activation = getattr(torch, str(arrays["nonlinearity"]))
            self.is_squashed = arrays["output_distribution"] == "tanh_gaussian"
        self.name, self.samples = file.stem, samples
        self.reset()

    def reset(self, key: str | None = None) -> None:
        self.stream, self.step = Stream([0], f"{self.name}, {key}"), 0

    def __call__(self, obs: Tensor, reward: Tensor | None = None) -> Tensor:
        hidden = self.activation(self._layer("fc1", self.activation(self._layer("fc0", obs))))
        mean, std = self._layer("last_fc", hidden), self._layer("last_fc_log_std", hidden).exp()
        self.step += 1
        action = mean + self.samples * std * self.stream.at(self.step).normal_like(mean)
        return action.tanh() if self.is_squashed else action

    def _layer(self, name: str, inputs: Tensor) -> Tensor:
        return inputs @ self.weights[f"{name}/weight"].T + self.weights[f"{name}/bias"]


def collect(env: str, files: Sequence[Path], rows: int, name: str) -> Dataset:
    """An equal share of the rows from each snapshot."""
    task, tables, places, episodes = find_task(env), [], [], 0
    for seed, (file, share) in enumerate(zip(files, np.array_split(range(rows), len(files)), strict=True)):
        table, place = record(task, DopePolicy(file), len(share), 0.0, seed, progress=False)
        tables.append(table)
        places.append(place + episodes * EPISODE_STRIDE)
        episodes = int(places[-1][-1]) // EPISODE_STRIDE + 1
    return as_dataset(torch.cat(tables), torch.cat(places), task, name)
