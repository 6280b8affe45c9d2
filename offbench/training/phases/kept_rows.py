"""Which offline rows stay when fine-tuning begins."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from offbench.data.dataset import Dataset
from offbench.distillation.methods import METHODS
from offbench.distillation.request import Budget, Request
from offbench.distillation.teacher import Teacher
from offbench.experiment.config import Trial
from offbench.online.config import OnlineConfig
from offbench.policies.module import PolicyModule
from offbench.policies.runner import actions_along
from offbench.replay.derived import KeptRows
from offbench.replay.stores import SharedRows
from offbench.seeding import keyed_generator
from offbench.training.phases.phase import RowSource


class _Pretrained(Teacher):
    def __init__(self, policy: PolicyModule, data: Dataset, slot: int) -> None:
        self.policy, self.data, self.slot = policy, data, slot

    def actions(self) -> np.ndarray:
        return actions_along(self.policy, self.data)[self.slot].numpy()


class OfflineRowSelector(RowSource):
    """Distills once, as its phase begins. The teacher of the method `policy` is the pretrained agent.

    A method is given no settings, so `policy` keeps the nearest rows, as it did in the first release.
    """

    def __init__(
        self, trials: Sequence[Trial], online: OnlineConfig, whole: SharedRows, policy: PolicyModule
    ) -> None:
        super().__init__()
        self.trials, self.period = trials, trials[0].config.experiment.online_steps
        self.teacher = partial(_Pretrained, policy)
        self.method = METHODS[online.keep]
        self.budget = Budget(ratio=online.keep_ratio, min_size=online.keep_min)
        self.rows = KeptRows(whole, self.budget.rows(len(trials[0].config.observed)))
        self.admit: Callable[[int, torch.Tensor], None] | None = None

    def refresh(self, step: int) -> None:
        for slot, trial in enumerate(self.trials):
            candidates = trial.sampled_rows()
            data, rng = trial.config.observed.select(candidates), keyed_generator(trial.seed, "kept rows")
            request = Request(data, self.budget, self.method.unit, rng, self.teacher(data, slot))
            self.rows.keep(slot, candidates[np.asarray(self.method.answer(request, {}))])
            if self.admit:
                self.admit(slot, self.rows.index[slot, : int(self.rows.lengths[slot])])

    def metrics(self, slot: int) -> dict[str, float]:
        return {"kept_rows": count} if (count := int(self.rows.lengths[slot])) else {}
