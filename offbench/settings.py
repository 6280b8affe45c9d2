"""Settings: frozen dataclasses, changed by name from `--set`, a TOML file or a dict."""

import copyreg
import dataclasses
import inspect
import logging
import math
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from offbench.errors import InputError, unknown_name
from offbench.per_trial import unmarked
from offbench.plugins import Plugin, Registry
from offbench.schedule import Schedule

log = logging.getLogger(__name__)

# `--jobs` sends the settings class of a script or a notebook to its processes, with these annotations.
copyreg.pickle(Meta, lambda meta: (partial(Meta, **dict(meta.__rich_repr__())), ()))

Count = Annotated[int, Meta(ge=1, le=10**12, description="a whole number of at least 1, up to 10^12")]
Whole = Annotated[int, Meta(ge=0, le=10**12, description="a whole number of at least 0, up to 10^12")]
Positive = Annotated[float, Meta(gt=0, description="a number above 0")]
NonNegative = Annotated[float, Meta(ge=0, description="a number of at least 0")]
Share = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]
Fraction = Annotated[float, Meta(ge=0, lt=1, description="a number from 0 up to, but not including, 1")]
Real = Annotated[float, Meta(description="a number")]
Flag = Annotated[bool, Meta(description="true or false")]
Widths = Annotated[
    tuple[Annotated[int, Meta(ge=1, le=10**6)], ...],
    Meta(min_length=1, max_length=1000, description="layer widths of up to a million, such as 256,256"),
]
_RAMP = "or a ramp such as 1..15, or 1..15@2000..9000 for those steps"
Scheduled = Annotated[float | str, Meta(description=f"a number of at least 0, {_RAMP}")]
ScheduledCount = Annotated[int | str, Meta(description=f"a whole number of at least 1, {_RAMP}")]

Settings = TypeVar("Settings")


def added(default: Any, *, earlier: Any = dataclasses.MISSING) -> Any:
    """A setting that came after the first release. Runs that lack it had `earlier`, or else the default."""
    earlier = default if earlier is dataclasses.MISSING else earlier
    return dataclasses.field(default=default, metadata={"earlier": earlier})


def earlier_values(settings: Any, prefix: str = "") -> dict[str, Any]:
    """For each `added` setting, under its dotted key, the value of the runs that lack it."""
    values: dict[str, Any] = {}
    for each in dataclasses.fields(settings):
        if dataclasses.is_dataclass(inner := getattr(settings, each.name)):
            values |= earlier_values(inner, f"{prefix}{each.name}.")
        elif "earlier" in each.metadata:
            values[prefix + each.name] = each.metadata["earlier"]
    return values


def stored(settings: Any) -> dict[str, Any]:
    """Flat, and as a file holds them."""
    return {
        key: str(value) if isinstance(value, Plugin) else value for key, value in flatten(settings).items()
    }


def restored(
    defaults: Settings, values: Mapping[str, Any], parts: Mapping[str, Any], prefix: str = ""
) -> Settings:
    """From a file, which never decides what is imported: `parts` gives those of the user's own."""
    values = earlier_values(defaults, prefix) | dict(values)
    for key, registry in _registries(defaults, prefix).items():
        name, _, code = str(values.get(key)).partition("@")
        if parts.get(key) is not None and code:
            values[key] = registry.resolve(parts[key])
        elif parts.get(key) is not None:
            raise InputError(f"That run had no {registry.kind} of your own. Leave it out.")
        elif name in registry.names():
            values[key] = registry.resolve(name)
        elif values.get(key) is not None:
            raise InputError(
                f"That run had a {registry.kind} of your own, {name}, and a file cannot name code to run. "
                f"Give it again as {key}: {registry.spelling}, or the object in Python."
            )
        if code and getattr(values[key], "code", None) != code:
            log.warning(
                "The code of %s differs from the %s that this run was trained with.", name, registry.kind
            )
    return changed(defaults, values, prefix)


def _registries(settings: Any, prefix: str) -> dict[str, Registry]:
    found: dict[str, Registry] = {}
    for name, value in vars(settings).items():
        if dataclasses.is_dataclass(value):
            found |= _registries(value, f"{prefix}{name}.")
        elif registry := _registry(_annotations(type(settings))[name]):  # type: ignore[arg-type]
            found[prefix + name] = registry
    return found


def _registry(kind: Any) -> Registry | None:
    return next((each for each in get_args(kind) if isinstance(each, Registry)), None)


def whole_number_keys(settings: Any, prefix: str = "") -> set[str]:
    """The dotted keys of those that take whole numbers and no fractions."""
    keys: set[str] = set()
    for name, value in vars(settings).items():
        if dataclasses.is_dataclass(value):
            keys |= whole_number_keys(value, f"{prefix}{name}.")
        elif takes_only_whole_numbers(_annotations(type(settings))[name]):  # type: ignore[arg-type]
            keys.add(prefix + name)
    return keys


def takes_only_whole_numbers(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return takes_only_whole_numbers(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return float not in get_args(kind) and any(map(takes_only_whole_numbers, get_args(kind)))
    return kind is int


def flatten(settings: Any) -> dict[str, Any]:
    """Every value of a settings object or a nested mapping, under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in (settings if isinstance(settings, Mapping) else vars(settings)).items():
        if isinstance(value, Mapping) or (dataclasses.is_dataclass(value) and not callable(value)):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def check_keys(changes: Iterable[str], known: Iterable[str], owner: str) -> None:
    names = set(known)
    for key in changes:
        if key not in names:
            raise unknown_name(f"{owner} setting", key, names)


def check_keywords(given: Iterable[str], *functions: Callable[..., Any]) -> None:
    """For a function that passes its further keywords on to another."""
    parameters = (each for function in functions for each in inspect.signature(function).parameters.values())
    names = {each.name for each in parameters if each.kind != each.VAR_KEYWORD}
    for name in (name for name in given if name not in names):
        raise unknown_name("argument", name, names)


def changed(settings: Settings, changes: Mapping[str, Any], prefix: str = "") -> Settings:
    """A copy of `settings` with those of the dotted `changes` that name its fields."""
    hints = _annotations(type(settings))  # type: ignore[arg-type]
    values = {}
    for name, value in vars(settings).items():
        key = prefix + name
        if dataclasses.is_dataclass(value):
            values[name] = changed(value, changes, f"{key}.")
        elif key in changes:
            values[name] = checked(key, changes[key], hints[name])
    return dataclasses.replace(settings, **values)  # type: ignore[type-var]


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    return {name: unmarked(each) for name, each in get_type_hints(kind, include_extras=True).items()}


def checked(key: str, given: Any, kind: Any) -> Any:
    """`given`, which may be text from a command line, as a valid value of the annotated type."""
    if registry := _registry(kind):
        is_automatic = given is None or (isinstance(given, str) and given == "auto")
        return None if is_automatic and type(None) in get_args(get_args(kind)[0]) else registry.resolve(given)
    value = given.tolist() if isinstance(given, np.generic | np.ndarray) else given
    is_list = get_origin(get_args(kind)[0] if get_origin(kind) is Annotated else kind) in (tuple, list)
    if is_list and isinstance(value, str | int | float):
        value = str(value).strip("[]() ").replace(",", " ").split()
    elif value == "auto" and type(None) in get_args(kind):
        value = None
    with suppress(msgspec.ValidationError, ValueError):
        if kind in (Scheduled, ScheduledCount):
            return _scheduled(value, Count if kind == ScheduledCount else NonNegative)
        value = msgspec.convert(value, kind, strict=False)
        if not isinstance(value, float) or math.isfinite(value):
            return value
    raise InputError(f"{key} cannot be {given!r}. Give {_expected(kind)}.")


def _scheduled(value: Any, kind: Any) -> Any:
    """In one spelling, so that equal schedules make equal runs."""
    schedule = Schedule.parse(value)
    first, last = (msgspec.convert(end, kind, strict=False) for end in (schedule.first, schedule.last))
    span = f"@{schedule.begin:.15g}..{schedule.end:.15g}" if "@" in str(value) else ""
    return first if first == last else f"{first:.15g}..{last:.15g}{span}"


def _expected(kind: Any) -> str:
    if get_origin(kind) is Annotated:
        return str(get_args(kind)[1].description)
    if get_origin(kind) in (Union, UnionType, Literal):
        return " or ".join(map(_expected, get_args(kind)))
    if kind is type(None):
        return "auto"
    return kind if isinstance(kind, str) else f"a value of type {getattr(kind, '__name__', kind)}"


def has_plugin(settings: Any) -> bool:
    """Whether any of these settings, however nested, is the user's own code."""
    if dataclasses.is_dataclass(settings) and not isinstance(settings, type):
        return any(map(has_plugin, vars(settings).values()))
    return isinstance(settings, Plugin)


def as_text(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "auto" if value is None else str(value)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        repr(table)  # Dotted keys nest without the parser recursing.
        return table
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Write one `key = value` a line.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not UTF-8 TOML: {error}. Write one `key = value` a line, such as `batch_size = 128`."
        ) from None


def share_of(total: int, ratio: float) -> int:
    """`floor(total * ratio)` as on paper: in floats, 100 * 0.29 falls just short of 29."""
    return math.floor(round(total * ratio, 6))
