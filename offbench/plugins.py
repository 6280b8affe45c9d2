"""A user's own code, named as `package.module:name` or by an installed package's entry point."""

import pkgutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from offbench.errors import InputError, unknown_name
from offbench.hashing.walk import code_hash, definition

_named_parts: ContextVar[Mapping[str, Any] | None] = ContextVar("named parts", default=None)


def name_of(part: Any) -> str:
    named = definition(part)
    return f"{named.__module__}:{named.__qualname__}"


def is_importable(name: str, part: Any) -> bool:
    """A script's own class, a lambda or a partial has a name too, which no other process could find it by."""
    module, _, path = name.partition(":")
    found = reduce(lambda owner, key: getattr(owner, key, None), path.split("."), sys.modules.get(module))
    return module != "__main__" and found is part


@contextmanager
def found_by_name(parts: Mapping[str, Any]) -> Iterator[None]:
    """Inside, these names lead to these parts, though they cannot be imported."""
    token = _named_parts.set(parts)
    try:
        yield
    finally:
        _named_parts.reset(token)


class Plugin:
    """A part of the user's own, as the value of a setting. Files hold only its text, `name@hash`."""

    def __init__(self, name: str, target: Any) -> None:
        self.name, self.target, self.code = name, target, code_hash(target)

    def __repr__(self) -> str:
        return f"{self.name}@{self.code}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


@dataclass(frozen=True, eq=False)
class Registry:
    """The names of one kind of part. In a setting's annotation, it lets the setting take a user's own."""

    kind: str
    """Its entry points are in the group `offbench.{kind}s`."""
    built_in: Collection[str]
    spelling: str

    def names(self) -> list[str]:
        return [*self.built_in, *sorted(set(self._installed()) - set(self.built_in))]

    def resolve(self, given: object) -> "str | Plugin":
        """A built-in name stays as it is."""
        if isinstance(given, Plugin) or (isinstance(given, str) and given in self.built_in):
            return given
        name, target = self.load(given)
        if not callable(target):
            raise InputError(f"{given!r} is no {self.kind}. Give {self.spelling}.")
        return Plugin(name, target)

    def load(self, given: object) -> tuple[str, Any]:
        """The name and the code of something that is not built in."""
        if not isinstance(given, str):
            return name_of(given), given
        if given in (parts := _named_parts.get() or {}):
            return given, parts[given]
        if ":" in given:
            if str(Path.cwd()) not in sys.path:  # Python adds it for a script, and not for a command.
                sys.path.append(str(Path.cwd()))
            return given, self._imported(given)
        if given not in (installed := self._installed()):
            raise unknown_name(self.kind, given, self.names())
        return given, self._imported(installed[given])

    def _installed(self) -> dict[str, str]:
        return {each.name: each.value for each in entry_points(group=f"offbench.{self.kind}s")}

    def _imported(self, path: str) -> object:
        try:
            return pkgutil.resolve_name(path)
        except Exception as error:
            raise InputError(
                f"Cannot load {path}: {error!r}. Give {self.spelling}, from this folder or an installed "
                "package."
            ) from error
