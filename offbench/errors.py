"""The errors that a user sees."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave cannot be used. The message has the cause and the remedy."""


class TrainingError(RuntimeError):
    """Training or evaluation could not go on, though its input was accepted."""


def unknown_name(kind: str, name: str, known: Iterable[str], remedy: str | None = None) -> InputError:
    """The error for a name that is not in `known`, with the nearest match."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    if remedy is None:
        remedy = f"Choose from: {', '.join(names)}." if names else "There are none to set."
    return InputError(f"Unknown {kind} {name!r}.{suggestion} {remedy}")
