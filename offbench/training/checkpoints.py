"""Each seed's share of the training state, in its own folder.

A kill can land between two seeds' writes, so each keeps its last two checkpoints, and a stack resumes from
the latest one that all of its seeds have.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from offbench.agents.base import Agent
from offbench.errors import InputError
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.tensor_files import load_tensors, save_tensors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class State:
    agent: Agent
    rows: nn.Module
    """Whatever makes and holds rows, with the seed first in each of its tensors."""

    def snapshot(self, slot: int) -> dict[str, Tensor]:
        parts = {"agent": self.agent.snapshot(slot), "rows": slot_state(self.rows, slot)}
        return {f"{part}.{name}": tensor for part, own in parts.items() for name, tensor in own.items()}

    def restore(self, slot: int, tensors: Mapping[str, Tensor]) -> None:
        def of(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}

        self.agent.restore(slot, of("agent."))
        load_slot(self.rows, slot, of("rows."))


def save_checkpoints(state: State, folders: Mapping[int, Path], step: int) -> None:
    """`folders` gives the folder of each slot that is to be saved."""
    for slot, folder in folders.items():
        save_tensors(_path(folder, step), state.snapshot(slot), step)
        keep_checkpoints(folder, step, 2)


def restore_checkpoints(state: State, folders: Mapping[int, Path]) -> int:
    """Load the latest checkpoints that are all whole, and return their step: 0 if there are none."""
    for step in sorted(set.intersection(*map(checkpoint_steps, folders.values())), reverse=True):
        try:
            saved = {slot: load_tensors(_path(folder, step), int)[0] for slot, folder in folders.items()}
        except InputError:
            log.warning("A checkpoint of step %d is damaged, so training goes back further.", step)
            continue
        for slot, tensors in saved.items():
            state.restore(slot, tensors)
        return step
    return 0


def keep_checkpoints(folder: Path, step: int, count: int) -> None:
    """Remove all but the last `count` checkpoints up to `step`."""
    steps = checkpoint_steps(folder)
    for stale in steps - set(sorted(each for each in steps if each <= step)[-count:]):
        _path(folder, stale).unlink()


def _path(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}.safetensors"


def checkpoint_steps(folder: Path) -> set[int]:
    numbers = (path.stem.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*.safetensors"))
    return {int(number) for number in numbers if number.isdecimal()}
