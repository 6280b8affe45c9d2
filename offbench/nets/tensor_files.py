"""Tensors on disk, as safetensors with one JSON note. Nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from offbench.errors import InputError
from offbench.files import write_bytes

Note = TypeVar("Note")

FORMAT_VERSION = 1
# One key only: safetensors writes several in an order that changes from process to process.
NOTE_KEY = "offbench"


def save_tensors(path: Path, tensors: Mapping[str, Tensor], note: Any = None) -> None:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    header = msgspec.json.encode({"format": FORMAT_VERSION, "note": note}).decode()
    write_bytes(path, safetensors.torch.save(plain, {NOTE_KEY: header}))


def load_tensors(path: Path, note_type: type[Note]) -> tuple[dict[str, Tensor], Note]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = msgspec.json.decode((file.metadata() or {})[NOTE_KEY], type=dict)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["format"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {header['format']}, and this offbench reads format {FORMAT_VERSION}. "
                "Upgrade offbench."
            )
        return tensors, msgspec.convert(header["note"], note_type)
    except (OSError, KeyError, safetensors.SafetensorError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{path} is damaged or not offbench's ({error}). Restore it, or train again."
        ) from None
