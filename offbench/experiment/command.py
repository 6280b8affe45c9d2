"""The `offbench train` command that does what a call or a sweep's point does. It is only ever shown."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from offbench.catalog.lookup import FAMILIES
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.plugins import Plugin, is_importable, name_of
from offbench.runs.folder import DEFAULT_OUT
from offbench.settings import as_text

SPELT_APART = ("config", "config_name", "callbacks", "start_from", "force")
"""All other options have the flag of their name. A pasted `--force` would replace the run that it is from."""


class _NoCommand(Exception):
    """Something was given that only Python can give."""


def train_arguments(agent: str, kind: type, source: Source, asked: RunOptions) -> tuple[str, ...] | None:
    """All but the seeds and the folder."""
    try:
        name = _importable(agent, getattr(kind, "of", kind))
        return name, *_data_arguments(source), *_option_arguments(asked)
    except _NoCommand:
        return None


def train_command(arguments: Sequence[str], seeds: Sequence[int], out: Path) -> str:
    words = ["offbench", "train", *arguments, "--seeds", as_text(tuple(seeds))]
    if out.absolute() != Path(DEFAULT_OUT).absolute():
        words += ["--out", _shortest(str(out.absolute()))]
    return shlex.join(words)


def _data_arguments(source: Source) -> Iterator[str]:
    env = source.env
    if source.dataset is not None:
        # An environment that comes after the reading cannot end the file's episodes, as --env would.
        if source.named is None or (env and source.named.env != source.env_name):
            raise _NoCommand
        env, reading = env or source.named.env, dict(source.named.reading)
        yield _shortest(source.named.name)
        for field, names in reading.pop("columns", {}).items():
            if not isinstance(names, str) and any("," in name for name in names):
                raise _NoCommand
            yield from ("--column", f"{field}={as_text(names)}")
        if "discrete" in reading:
            yield "--discrete" if reading.pop("discrete") else "--continuous"
        for name, value in reading.items():
            yield from _flag(name, value)
    yield from ("--env", env) if env else ()
    yield from ["--legacy"] * bool(source.legacy)
    if source.action_bounds is not None:
        low, high = (np.unique(np.asarray(each, float)).tolist() for each in source.action_bounds)
        if len(low) > 1 or len(high) > 1:
            raise _NoCommand
        yield from ("--action-bounds", str(low[0]), str(high[0]))


def _option_arguments(asked: RunOptions) -> Iterator[str]:
    defaults = vars(RunOptions())
    for name, value in vars(asked).items():
        if name not in SPELT_APART and value != defaults[name]:
            yield from _flag(name, value)
    yield from ("--from", _shortest(asked.start_from)) if asked.start_from else ()
    yield from ("--config", asked.config_name) if asked.config_name else ()
    for key, value in asked.config.items():
        yield from ("--set", f"{key}={_setting_text(value)}")
    for callback in asked.callbacks:
        yield from ("--callback", _setting_text(callback))


def _flag(name: str, value: Any) -> tuple[str, ...]:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return (f"--{name}" if value else f"--no-{name}",)
    return f"--{name}", as_text(value)


def _setting_text(value: Any) -> str:
    if isinstance(value, Plugin):
        return _importable(value.name, value.target)
    if callable(value):
        return _importable(name_of(value), value)
    return as_text(value.tolist() if isinstance(value, np.generic | np.ndarray) else value)


def _importable(name: str, target: Any) -> str:
    if ":" in name and not is_importable(name, target):
        raise _NoCommand
    return name


def _shortest(name: str) -> str:
    """A path inside the working folder is given from there, so that it holds in another clone."""
    if not Path(name).is_relative_to(Path.cwd()):
        return name
    relative = str(Path(name).relative_to(Path.cwd()))
    return f"./{relative}" if relative in FAMILIES or relative.startswith(("-", "~")) else relative
