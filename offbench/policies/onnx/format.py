"""The names and the metadata of a policy's ONNX file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from offbench.errors import InputError, check_format
from offbench.nets.tensor_files import NOTE_KEY
from offbench.tasks.layout import Layout

FORMAT_VERSION = 1
SUFFIX = ".onnx"

OBSERVATION, ACTION = "observation", "action"
NOISE = "noise"
"""`[batch, width]`: fresh standard normal numbers at each step."""
MEMORY, NEXT_MEMORY = "memory", "next_memory"
"""`[batch, width]`: zeros at an episode's first step, and then what the last step gave."""
LAST_ACTION, LAST_REWARD = "last_action", "last_reward"
"""`[batch, action]` and `[batch]`: what was really done at the last step, and what it earned."""
GOAL = "goal"
"""`[batch, width]`: the observation to reach."""
FURTHER_INPUTS = (NOISE, MEMORY, LAST_ACTION, LAST_REWARD, GOAL)


@dataclass(frozen=True)
class OnnxNote:
    """The graph already applies the normalizer and the bounds. They are here for whoever deploys it."""

    format: int
    agent: str
    seed: int
    observation_mean: list[float]
    observation_std: list[float]
    action_low: list[float]
    action_high: list[float]
    discrete: bool
    """If so, the bounds are the first and the last choice."""
    observation_layout: Layout | None
    column_names: dict[str, tuple[str, ...]]


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def write_note(model: Any, note: OnnxNote) -> None:
    model.metadata_props.add(key=NOTE_KEY, value=msgspec.json.encode(note).decode())


def read_note(model: Any, name: str) -> OnnxNote | None:
    """None for another library's file."""
    text = next((entry.value for entry in model.metadata_props if entry.key == NOTE_KEY), None)
    if text is None:
        return None
    try:
        note = msgspec.json.decode(text, type=dict)
        check_format(name, "ONNX policy", note.get("format"), FORMAT_VERSION)
        return msgspec.convert(note, OnnxNote)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"The metadata of {name} is damaged ({error}). Export the policy again.") from None
