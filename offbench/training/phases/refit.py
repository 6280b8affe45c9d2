"""A dynamics model that keeps up with the rows gathered online."""

from collections.abc import Callable

from offbench.data.dataset import Dataset
from offbench.dynamics.base import BaseDynamics
from offbench.dynamics.config import RolloutConfig
from offbench.dynamics.fit import fit_ensemble
from offbench.engine.engine import Engine
from offbench.errors import InputError, TrainingError
from offbench.nets.axes import load_slot, slot_state
from offbench.seeding import SEED_LIMIT, keyed_generator
from offbench.training.phases.phase import RowSource


class DynamicsRefit(RowSource):
    """Each fit starts from the last one's weights. It runs eagerly, since the data grows every time."""

    def __init__(
        self,
        model: BaseDynamics,
        settings: RolloutConfig,
        seeds: tuple[int, ...],
        rows_of: Callable[[int], Dataset],
        engine: Engine,
    ) -> None:
        super().__init__()
        self.model, self.config, self.period = model, settings.dynamics, settings.rollout_every
        self.seeds, self.rows_of = seeds, rows_of
        self.engine = engine.eager()
        self.latest: dict[int, dict[str, float]] = {}

    def refresh(self, step: int) -> None:
        for slot, seed in enumerate(self.seeds):
            own = int(keyed_generator(seed, "dynamics refit", step).integers(SEED_LIMIT))
            try:
                earlier = slot_state(self.model, slot)
                fitted, fit = fit_ensemble(self.rows_of(slot), self.config, own, self.engine, earlier=earlier)
            except (InputError, TrainingError) as error:
                self.failures[slot] = str(error)
                continue
            load_slot(self.model, slot, slot_state(fitted, 0))
            self.latest[slot] = {"dynamics_error": min(fit.holdout_errors), "dynamics_updates": fit.updates}

    def metrics(self, slot: int) -> dict[str, float]:
        return self.latest.get(slot, {})
