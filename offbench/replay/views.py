"""Ways to read stored rows as a batch: as transitions of one or more steps, or as sequences."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.nets.noise import Noise
from offbench.nets.per_trial import aligned
from offbench.replay.rows import pack_dataset, unpack
from offbench.replay.scaling import Scaling
from offbench.replay.stores import EPISODE_STRIDE, NOWHERE, Store

Fields = dict[str, Tensor]
"""Those of a Batch."""


@dataclass(frozen=True)
class Transitions:
    """Each spans up to `steps` rows. It stops early at a terminal, at its episode's end, or at a gap."""

    scaling: Scaling
    discount: Tensor | float
    """This, the scale and the shift may each be `[seed, 1]`."""
    steps: int = 1
    reward_scale: Tensor | float = 1.0
    reward_shift: Tensor | float = 0.0
    needs: Collection[str] = ()

    def __call__(self, store: Store, index: Tensor, noise: Noise) -> Fields:
        fields, last = self._one_step(store.rows(index)), index
        if self.steps > 1:
            spanned, last = self._span(store, index)
            fields |= spanned
        return fields | self._extras(store, index, last, fields)

    def columns(self, dataset: Dataset, usable: np.ndarray) -> dict[str, Tensor]:
        """What every trial reads alike from a dataset. Windows stay within the `usable` rows."""
        extras: dict[str, np.ndarray] = {}
        if "next_action" in self.needs:
            extras |= {"next_action": dataset.next_actions, "has_next_action": dataset.has_next_action}
        if self.steps > 1 or {"timestep", "action_chunk"} & set(self.needs):
            extras["place"] = np.where(usable, dataset.episode * EPISODE_STRIDE + dataset.timestep, NOWHERE)
        return {"table": pack_dataset(dataset)} | {name: torch.tensor(each) for name, each in extras.items()}

    def _one_step(self, table: Tensor) -> Fields:
        rows = unpack(table, self.scaling.obs_mean.shape[-1])
        rows = rows._replace(reward=self.reward_scale * rows.reward + self.reward_shift)
        return self.scaling.fields(rows, self.discount)

    def _windows(self, store: Store, indices: Tensor) -> Fields:
        fields = self._one_step(store.rows(indices.flatten(1)))
        return {name: values.unflatten(1, indices.shape[1:]) for name, values in fields.items()}

    def _span(self, store: Store, index: Tensor) -> tuple[Fields, Tensor]:
        """The fields that depend on later rows, and the index of the last one."""
        indices, valid = store.window(index, self.steps)
        window = self._windows(store, indices)
        stops = window["terminated"].long()
        taken = valid & (stops.cumsum(-1) == stops)
        powers = aligned(self.discount, indices) ** torch.arange(self.steps, device=index.device)
        later = taken.sum(-1) - 1
        last = indices.gather(-1, later.unsqueeze(-1)).squeeze(-1)
        ending = self._one_step(store.rows(last))
        return {
            "reward": torch.where(taken, powers * window["reward"], 0).sum(-1),
            "next_obs": ending["next_obs"],
            "terminated": ending["terminated"],
            "discount": self.discount**later * ending["discount"],
        }, last

    def _extras(self, store: Store, first: Tensor, last: Tensor, fields: Fields) -> Fields:
        def logged(name: str, index: Tensor, like: str, otherwise: float) -> Tensor:
            return store.extra(name, index, torch.full_like(fields[like], otherwise))

        extras, unit = {}, self.scaling.reward_unit.view(-1, *[1] * (first.ndim - 1))
        if "next_action" in self.needs:
            extras["next_action"] = self.scaling.action(logged("next_action", last, "action", 0))
            extras["has_next_action"] = logged("has_next_action", last, "terminated", False)
        if "return_to_go" in self.needs:
            extras["return_to_go"] = logged("return_to_go", first, "reward", -math.inf) / unit
        if "reward_unit" in self.needs:
            extras["reward_unit"] = unit.expand_as(fields["reward"])
        if "is_real" in self.needs:
            extras["is_real"] = torch.full_like(fields["terminated"], store.is_real)
        if "timestep" in self.needs:
            extras["timestep"] = store.places(first) % EPISODE_STRIDE
        if "true_obs" in self.needs:
            extras["true_obs"] = store.extra("true_obs", first, fields["obs"])
            extras["true_next_obs"] = store.extra("true_next_obs", last, fields["next_obs"])
        return extras


@dataclass(frozen=True)
class Sequences(Transitions):
    """Each is `steps` rows from one episode. Past its end the first row repeats, and is not `valid`."""

    def __call__(self, store: Store, index: Tensor, noise: Noise) -> Fields:
        indices, valid = store.window(index, self.steps)
        indices = torch.where(valid, indices, indices[..., :1])
        fields = self._windows(store, indices)
        return fields | self._extras(store, indices, indices, fields) | {"valid": valid}


@dataclass(frozen=True)
class Chunks(Transitions):
    """Each also has its `steps` actions. Past an episode's end or a gap, the last repeats, not `valid`."""

    def __call__(self, store: Store, index: Tensor, noise: Noise) -> Fields:
        indices, valid = store.window(index, self.steps)
        last = indices.gather(-1, valid.sum(-1, keepdim=True) - 1)
        actions = self._windows(store, torch.where(valid, indices, last))["action"]
        return super().__call__(store, index, noise) | {"action_chunk": actions, "valid": valid}
