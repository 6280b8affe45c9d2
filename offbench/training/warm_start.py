"""Puts what a run takes over from its source into a learner that has just been built."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from offbench.experiment.config import Trial
from offbench.experiment.start.weights import carried, own_shapes
from offbench.files import write_bytes
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.tensor_files import load_tensors, part_of
from offbench.runs.folder import DYNAMICS
from offbench.training.learner import Learner
from offbench.training.phases.collector import Collector
from offbench.training.phases.online import COLLECTOR


def copy_dynamics(trial: Trial, folder: Path) -> None:
    """A run's folder that has a fit keeps it."""
    start, record = trial.config.start, trial.config.experiment.start
    if start and record and record.dynamics:
        write_bytes(folder / DYNAMICS, start.path_for(trial.seed).with_name(DYNAMICS).read_bytes())


def warm_start(learner: Learner, trials: Sequence[Trial]) -> None:
    agent = learner.agent
    for slot, trial in enumerate(trials):
        start, record = trial.config.start, trial.config.experiment.start
        if not (start and record):
            continue
        tensors = load_tensors(start.path_for(trial.seed), object)[0]
        names = carried(own_shapes(agent), part_of(start.first.shapes, "agent."), start.continues)
        taken = {name: tensors[f"agent.{origin}"] for name, origin in names.items()}
        fresh = {name: tensor.clone() for name, tensor in agent.snapshot(slot).items() if name not in taken}
        agent.restore(slot, fresh | taken)
        if record.online_rows:
            _take_online_state(learner, slot, tensors)


def _take_online_state(learner: Learner, slot: int, tensors: Mapping[str, Tensor]) -> None:
    collector = learner.sources[COLLECTOR]
    assert isinstance(collector, Collector)
    collector.take_over(slot, part_of(tensors, f"rows.{COLLECTOR}."))
    if refit := learner.sources.get("model"):
        own, saved = slot_state(refit, slot), part_of(tensors, "rows.model.")
        if all(name in saved and saved[name].shape == tensor.shape for name, tensor in own.items()):
            load_slot(refit, slot, saved)
