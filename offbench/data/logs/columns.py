"""Which of a log's columns hold which field."""

import fnmatch
import logging
import re
from collections import Counter
from collections.abc import Sequence

from offbench.data.options import Columns
from offbench.errors import InputError, unknown_name
from offbench.tasks.layout import natural_order

log = logging.getLogger(__name__)

_STATE = "observations?|obs|states?"
# Matched against a name in lower case, with an underscore for each run of spaces or punctuation.
NAMES = {
    "observations": _STATE,
    "next_observations": f"next_?(?:{_STATE})",
    "actions": "actions?|acts?",
    "rewards": "rewards?|rews?",
    "terminals": "terminals?|terminated|terminations?|is_terminal",
    "dones": "dones?",
    "timeouts": "time_?outs?|truncated|truncations?",
    "episode": "(?:episodes?|ep|trajectory|traj)(?:_?(?:id|idx|index|number|no))?",
    "step": "(?:time_?)?steps?(?:_?(?:id|idx|index|number|no))?|t",
    "time": "time(?:_?stamp)?|datetime",
}
VECTORS = ("observations", "next_observations", "actions")
# Names that begin like a state's or an action's, and are neither.
NOT_DATA = re.compile(r"_(log_?probs?|probs?|log_?std|mask|values?|space|next)(_|$)")
INDEX = re.compile(r"unnamed_\d+|index|index_level_\d+|")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def names_the_fields(names: Sequence[str], given: Columns) -> bool:
    """Whether these could be a log's header."""
    try:
        fields = _match(names, given, "")
    except InputError:
        return False
    return "observations" in fields and "actions" in fields


def match_columns(names: Sequence[str], given: Columns, source: str) -> dict[str, list[str]]:
    """Each field's columns, in order. `given` overrides the usual names; an empty entry drops a field."""
    fields = _match(names, given, source)
    for field in ("observations", "actions"):
        if field not in fields:
            raise InputError(
                f"{source} has no column for {field}, among {', '.join(names[:30])}. Name them with "
                f"--column {field}=NAME,NAME."
            )
    counts = Counter(names)
    used = [name for columns in fields.values() for name in columns]
    if twice := [name for name in used if counts[name] > 1 or used.count(name) > 1]:
        raise InputError(
            f"{source}: the column {twice[0]} stands twice. Give each column one name and one field."
        )
    for field, columns in fields.items():
        if field not in VECTORS and len(columns) > 1:
            raise InputError(
                f"{source}: {' and '.join(columns)} could each be {field}. Choose with --column {field}=NAME."
            )
    if "next_observations" in fields and not {"observations", "next_observations"} & set(map(_field, given)):
        fields["next_observations"] = _paired(fields["observations"], fields["next_observations"], source)
    log.info(
        "%s: %s.",
        source,
        "; ".join(f"{field} from {', '.join(columns)}" for field, columns in fields.items()),
    )
    if unused := [name for name in names if name not in used and not INDEX.fullmatch(plain(name))]:
        log.warning("%s: not using %s. --column names the fields.", source, ", ".join(unused))
    return fields


def _match(names: Sequence[str], given: Columns, source: str) -> dict[str, list[str]]:
    fields = {_field(key): _named(names, wanted, source) for key, wanted in given.items()}
    taken = {name for columns in fields.values() for name in columns}
    for field in NAMES.keys() - fields.keys():
        found = [name for name in names if name not in taken and _suffix(field, name) is not None]
        numbered = all((_suffix(field, name) or "").isdecimal() for name in found)
        fields[field] = (
            sorted(found, key=lambda name: natural_order(_suffix(field, name))) if numbered else found
        )
    return {field: fields[field] for field in NAMES if fields[field]}


def _field(key: str) -> str:
    for field, pattern in NAMES.items():
        if re.fullmatch(pattern, plain(key)):
            return field
    raise unknown_name("field", key, NAMES)


def _suffix(field: str, name: str) -> str | None:
    """What follows the field's own name, or None if the column is not that field's."""
    if field not in VECTORS:
        return "" if re.fullmatch(NAMES[field], plain(name)) else None
    found = re.fullmatch(f"(?:{NAMES[field]})(_.+|[0-9]*)", plain(name))
    return found[1].lstrip("_") if found and not NOT_DATA.search(found[1]) else None


def _named(names: Sequence[str], wanted: str | Sequence[str], source: str) -> list[str]:
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in names else [part.strip() for part in wanted.split(",") if part.strip()]
    columns = []
    for pattern in wanted:
        found = (
            [name for name in names if name == pattern]
            or [name for name in names if name.casefold() == pattern.casefold()]
            or [name for name in names if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())]
        )
        if not found:
            raise unknown_name(f"column of {source}:", pattern, names)
        columns += found
    return columns


def _paired(current: list[str], following: list[str], source: str) -> list[str]:
    by_suffix = {_suffix("next_observations", name): name for name in following}
    suffixes = [_suffix("observations", name) for name in current]
    if len(following) != len(current) or set(by_suffix) != set(suffixes):
        raise InputError(
            f"{source}: {', '.join(following)} do not pair up with {', '.join(current)}. List both, in the "
            "same order, with --column."
        )
    return [by_suffix[suffix] for suffix in suffixes]
