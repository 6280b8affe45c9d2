"""A sweep that is given as a dict, turned into what its file would hold."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from offbench.errors import InputError
from offbench.plugins import is_importable, name_of


def as_table(given: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The table, with a name for each class or function in it, and those that only this process has."""
    parts: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(plain(key)): plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple | range):
            return [plain(each) for each in value]
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not callable(value):
            return value
        if parts.setdefault(name := name_of(value), value) is not value:
            raise InputError(f"Two parts of this sweep are called {name}. Give each a name of its own.")
        return name

    return plain(given), {name: part for name, part in parts.items() if not is_importable(name, part)}
