"""The annotation of a setting that may differ between the trials of a stack."""

from enum import Enum, auto
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints


class Varies(Enum):
    ALWAYS = auto()
    UNLESS_ZERO = auto()


_Number = TypeVar("_Number")
PerTrial = Annotated[_Number, Varies.ALWAYS]
"""A stacked agent reads this setting as a `[seed, 1]` tensor. A value that is no number, such as None, stays
as it is, and trials share a stack only if they agree on it."""
PerTrialUnlessZero = Annotated[_Number, Varies.UNLESS_ZERO]
"""For a setting whose work is skipped at 0. That value too stays as it is."""


def per_trial_values(settings: Any) -> dict[str, float]:
    values = {key: (getattr(settings, key), how) for key, how in _marked(type(settings)).items()}  # type: ignore[arg-type]
    return {
        key: value
        for key, (value, how) in values.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and (value or how is Varies.ALWAYS)
    }


def unmarked(kind: Any) -> Any:
    """The annotation as it would be without PerTrial."""
    if not _mark(kind):
        return kind
    if get_origin(kind) is not Annotated:
        return reduce(or_, map(unmarked, get_args(kind)))
    inner, *notes = get_args(kind)
    others = [each for each in notes if not isinstance(each, Varies)]
    return Annotated[unmarked(inner), *others] if others else unmarked(inner)


@cache
def _marked(settings_class: Any) -> dict[str, Varies]:
    hints = get_type_hints(settings_class, include_extras=True)
    return {key: how for key, kind in hints.items() if (how := _mark(kind))}


def _mark(kind: Any) -> Varies | None:
    if isinstance(kind, Varies):
        return kind
    parts = get_args(kind) if get_origin(kind) in (Annotated, Union, UnionType) else ()
    return next(filter(None, map(_mark, parts)), None)
