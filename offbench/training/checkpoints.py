"""Each seed's share of the training state, in its own folder.

A kill can land between two seeds' writes, so each keeps its last two checkpoints, and a stack resumes from
the latest one that all of its seeds have.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

from torch import nn

from offbench.errors import InputError
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.tensor_files import load_tensors, save_tensors

log = logging.getLogger(__name__)


def save_checkpoints(state: nn.Module, folders: Mapping[int, Path], step: int) -> None:
    """`folders` gives the folder of each slot that is to be saved."""
    for slot, folder in folders.items():
        save_tensors(_path(folder, step), slot_state(state, slot), step)
        keep_checkpoints(folder, step, 2)


def restore_checkpoints(state: nn.Module, folders: Mapping[int, Path]) -> int:
    """Load the latest checkpoints that are all whole, and return their step: 0 if there are none."""
    for step in sorted(set.intersection(*map(checkpoint_steps, folders.values())), reverse=True):
        try:
            saved = {slot: load_tensors(_path(folder, step), int)[0] for slot, folder in folders.items()}
        except InputError:
            log.warning("A checkpoint of step %d is damaged, so training goes back further.", step)
            continue
        for slot, tensors in saved.items():
            load_slot(state, slot, tensors)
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
