"""Packages that only some features need."""

import importlib
from types import ModuleType

from offbench.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs offbench's {extra} extra ({error}). In a clone of offbench, run: "
            f"pip install '.[{extra}]'"
        ) from None
