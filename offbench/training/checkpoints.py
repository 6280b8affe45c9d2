"""Each seed's share of the training state, in its own folder.

A kill can land between two seeds' writes, so each keeps its last two checkpoints, and a stack resumes from
the latest one that all of its seeds have.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from offbench.errors import InputError, NewerFormatError
from offbench.experiment.config import Trial
from offbench.files import writing
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.tensor_files import load_tensors, part_of, save_tensors
from offbench.policies.files import CheckpointNote, policy_note
from offbench.policies.module import PolicyModule
from offbench.runs.folder import checkpoint_path, checkpoint_steps
from offbench.training.process_group import ALONE, ProcessGroup

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingState:
    trials: Sequence[Trial]
    policy: PolicyModule
    rows: nn.Module
    """Whatever makes and holds rows, with the seed first in each of its tensors."""
    metrics: dict[str, Tensor] = field(default_factory=dict)
    """The latest of each. A delayed actor's loss may be logged before it is next computed."""

    def snapshot(self, slot: int) -> dict[str, Tensor]:
        parts = {"agent": self.policy.agent.snapshot(slot), "rows": slot_state(self.rows, slot)}
        parts["metrics"] = {name: values[slot] for name, values in self.metrics.items()}
        parts["scaling"] = self.policy.scaling.slot(slot)._asdict()  # Only so that a checkpoint can act.
        return {f"{part}.{name}": tensor for part, own in parts.items() for name, tensor in own.items()}

    def restore(self, slot: int, tensors: Mapping[str, Tensor]) -> None:
        self.policy.agent.restore(slot, part_of(tensors, "agent."))
        load_slot(self.rows, slot, part_of(tensors, "rows."))
        like = self.policy.scaling.obs_mean[:, 0, :1]
        for name, value in part_of(tensors, "metrics.").items():
            self.metrics.setdefault(name, torch.zeros_like(like))[slot] = value


def stage_checkpoints(state: TrainingState, folders: Mapping[int, Path], step: int) -> None:
    """`folders` gives the folder of each slot that is to be saved. Nothing reads the files yet."""
    for slot, folder in folders.items():
        config = state.trials[slot].config
        experiment, updates = config.experiment, config.experiment.earlier_updates + config.updates_by(step)
        note = CheckpointNote(
            **vars(policy_note(experiment.agent, state.policy, slot)),
            run=experiment.key,
            step=step,
            updates=updates,
        )
        save_tensors(_staged_path(folder, step), state.snapshot(slot), note)


def publish_checkpoint(folder: Path, step: int, kept: int = 2) -> None:
    with writing(path := checkpoint_path(folder, step)):
        _staged_path(folder, step).replace(path)
    keep_checkpoints(folder, step, kept)


def discard_staged(folder: Path) -> None:
    for path in folder.glob(_staged_path(Path(), "*").name):
        path.unlink()


def _staged_path(folder: Path, step: int | str) -> Path:
    """Whoever next locks the folder removes what a kill left under such a name."""
    return folder / f".checkpoint-{step}.partial"


def restore_checkpoints(
    state: TrainingState, folders: Mapping[int, Path], group: ProcessGroup = ALONE
) -> int:
    """Load the latest checkpoints that are all whole, and return their step: 0 if there are none."""
    steps = set.intersection(*map(checkpoint_steps, folders.values()))
    while step := group.least(max(steps, default=0)):
        steps = {each for each in steps if each < step}
        try:
            saved = {
                slot: load_tensors(checkpoint_path(folder, step), CheckpointNote)[0]
                for slot, folder in folders.items()
            }
        except NewerFormatError:
            raise
        except InputError:
            log.warning("A checkpoint of step %d is damaged, so training goes back further.", step)
            saved = {}
        if group.least(len(saved)):
            for slot, tensors in saved.items():
                state.restore(slot, tensors)
            break
    return step


def keep_checkpoints(folder: Path, step: int, count: int) -> None:
    """Remove all but the last `count` checkpoints up to `step`."""
    steps = checkpoint_steps(folder)
    for stale in steps - set(sorted(each for each in steps if each <= step)[-count:]):
        checkpoint_path(folder, stale).unlink()
