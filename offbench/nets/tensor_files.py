"""Tensors on disk, as safetensors with one JSON note. Nothing is pickled."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from offbench.errors import InputError, NewerFormatError, check_format
from offbench.files import write_bytes

Note = TypeVar("Note")
Value = TypeVar("Value")

FORMAT_VERSION = 1
# One key only: safetensors writes several in an order that changes from process to process.
NOTE_KEY = "offbench"


def part_of(named: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Those whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): each for name, each in named.items() if name.startswith(prefix)}


def save_tensors(path: Path, tensors: Mapping[str, Tensor], note: Any = None) -> None:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    header = msgspec.json.encode({"format": FORMAT_VERSION, "crc32": _checksum(plain), "note": note}).decode()
    write_bytes(path, safetensors.torch.save(plain, {NOTE_KEY: header}))


def load_tensors(path: Path, note_type: type[Note]) -> tuple[dict[str, Tensor], Note]:
    with _opened(path) as (file, header):
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(tensors):
            raise OSError("its checksum does not match")
        return tensors, msgspec.convert(header["note"], note_type)


def load_if_sound(path: Path, note_type: type[Note]) -> tuple[dict[str, Tensor], Note] | None:
    """None for a file that is absent or damaged, and so may be replaced. One of a newer format may not."""
    with _unless_damaged():
        return load_tensors(path, note_type)
    return None


def read_note(path: Path, note_type: type[Note]) -> Note | None:
    """As `load_if_sound`, without reading the tensors."""
    with _unless_damaged(), _opened(path) as (_, header):
        return msgspec.convert(header["note"], note_type)
    return None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = msgspec.json.decode((file.metadata() or {})[NOTE_KEY], type=dict)
            check_format(path, "tensor", header["format"], FORMAT_VERSION)
            yield file, header
    except (OSError, KeyError, RecursionError, safetensors.SafetensorError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{path} is damaged or not offbench's ({error}). Restore it, or train again."
        ) from None


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except NewerFormatError:
        raise
    except InputError:
        pass


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    """safetensors notices a file that was cut short, and not one whose numbers were overwritten."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
