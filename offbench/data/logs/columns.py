"""Which columns hold which field. Every container shares this one mapping."""

import fnmatch
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from offbench.data.logs import names
from offbench.data.logs.names import field_named, plain, suffix
from offbench.data.options import Columns
from offbench.errors import InputError, unknown_name
from offbench.notes import NOTICE
from offbench.tasks.layout import natural_order

log = logging.getLogger(__name__)

Shapes = Mapping[str, tuple[int, ...]]
"""Each column's shape, as its file declares it."""
Fields = dict[str, list[str]]
"""Each field's columns, in order."""

IMAGE_AXES = 4
MAX_LISTED = 30
UNDER_NEXT = re.compile(r"next[./]")
"""TorchRL and LeRobot keep all that a step gave under `next`."""


def has_required_fields(shapes: Shapes, given: Columns) -> bool:
    try:
        return {"observations", "actions"} <= _match(shapes, given, "", True).keys()
    except InputError:
        return False


def match_columns(shapes: Shapes, given: Columns, source: str, typed: bool = False) -> Fields:
    """`given` overrides the usual names, and an empty entry drops a field. For `typed`, see `NamedArrays`."""
    fields, chosen = _match(shapes, given, source, typed), set(map(field_named, given))
    for field in ("observations", "actions"):
        if field not in fields:
            raise InputError(
                f"{source} has no column for {field}, among {_listed(list(shapes))}. Name them with "
                f"--column {field}=NAME,NAME."
            )
    if "next_observations" not in fields and "observations" not in chosen:
        fields = _with_twins(fields, shapes, as_successors="next_observations" not in chosen)
    elif "next_observations" not in chosen:
        _pair_successors(fields, shapes, "observations" in chosen, source)
    check_unique([column for columns in fields.values() for column in columns], fields, source)
    for field, columns in fields.items():
        if field not in names.VECTORS and len(columns) > 1:
            raise InputError(
                f"{source}: {' and '.join(columns)} could each be {field}. Choose with --column {field}=NAME."
            )
    _report(fields, shapes, chosen, source)
    return fields


def check_unique(columns: Sequence[str], fields: Fields, source: str) -> None:
    counts = Counter(columns)
    if twice := [column for used in fields.values() for column in used if counts[column] > 1]:
        raise InputError(
            f"{source}: the column {twice[0]} stands twice. Give each column one name and one field."
        )


def _match(shapes: Shapes, given: Columns, source: str, typed: bool) -> Fields:
    fields = {field_named(key): _named(list(shapes), wanted, source) for key, wanted in given.items()}
    taken = {column for columns in fields.values() for column in columns}
    free = {column: shape for column, shape in shapes.items() if shape and column not in taken}
    if any(UNDER_NEXT.match(column) and suffix("dones", column) == "" for column in free):
        free = {column: shape for column, shape in free.items() if not _is_previous_flag(column)}
    for field in (field for field in names.NAMES if field not in fields):
        candidates = [column for column in free if _fits(field, column, fields, shapes)]
        found = _by_name(field, candidates)
        if field in found and (typed or field in names.VECTORS):
            found = [field]
        fields[field] = _data_only(field, found, shapes) if field in names.VECTORS else found
    return {field: fields[field] for field in names.NAMES if fields[field]}


def _is_previous_flag(column: str) -> bool:
    return not UNDER_NEXT.match(column) and any(suffix(field, column) == "" for field in names.FLAGS)


def _fits(field: str, column: str, fields: Fields, shapes: Shapes) -> bool:
    """A name can mean other things, so the rest must agree: `index` may just number the rows, and `masks` may
    mark padding or legal actions."""
    shape = shapes[column]
    if field == "terminals" and fields.get("not_terminals"):
        return False
    if field == "not_terminals":
        return not fields["terminals"] and (plain(column) != "masks" or _fits_jaxrl(shape, fields, shapes))
    if field == "agent":
        return fields["episode"] == ["eps_id"]  # RLlib's agents share their episode's id.
    if field not in names.MARKS or field in names.EDGES or not fields["actions"]:
        return True
    actions = shapes[fields["actions"][0]]
    if field in names.PER_EPISODE:
        is_padded = field == "episode_lengths" and any(
            len(shapes[each]) == 3 for each in fields["observations"]
        )
        return len(shape) == 1 and (shape != actions[:1] or is_padded)
    return shape[:1] == actions[:1]


def _fits_jaxrl(shape: tuple[int, ...], fields: Fields, shapes: Shapes) -> bool:
    """Flat transitions, each with its successor and one mask."""
    following = fields["next_observations"]
    return bool(following) and len(shapes[following[0]]) < 3 and shape[1:] in ((), (1,))


def _by_name(field: str, columns: Sequence[str]) -> list[str]:
    patterns = names.NAMES[field]
    if field == "rewards" and any(UNDER_NEXT.match(column) for column in columns):
        patterns = patterns[::-1]
    matches = ([each for each in columns if suffix(field, each, pattern) is not None] for pattern in patterns)
    return next(filter(None, matches), [])


def _data_only(field: str, columns: list[str], shapes: Shapes) -> list[str]:
    """Those that do not just begin like an observation or an action. Numbered ones go in numeric order."""
    ends = {column: suffix(field, column) or "" for column in columns}
    is_part = lambda column: field != "actions" and suffix(field, column.split("/")[0]) == ""  # noqa: E731
    kept = [column for column in columns if is_part(column) or not names.NEVER_DATA.search(ends[column])]
    kept = [column for column in kept if len(shapes[column]) < IMAGE_AXES] or kept
    if any(plain(column).startswith("obs") for column in kept):
        kept = [column for column in kept if not names.OTHER_STATE.fullmatch(plain(column))]
    if any(ends[column] == "" or ends[column].isdecimal() for column in kept):
        kept = [column for column in kept if is_part(column) or not names.ABOUT_DATA.fullmatch(ends[column])]
    if field == "actions":
        if (
            "action" in kept and len(shapes["action"]) > 1
        ):  # LeRobot keeps other forms of it as `action.FORM`.
            kept = [column for column in kept if not column.startswith("action.")]
        others = {ends[column] for column in kept}
        kept = [column for column in kept if not _describes_an_action(ends[column], others)]
    if all(ends[column].isdecimal() for column in kept):
        kept.sort(key=lambda column: natural_order(ends[column]))
    return kept


def _describes_an_action(end: str, others: set[str]) -> bool:
    rest = names.ABOUT_ACTION.sub("", end)
    is_of_another = rest != end and (rest in others or (not rest and "0" in others))
    return is_of_another or bool(names.NEVER_ACTIONS.search(end))


def _named(columns: Sequence[str], wanted: str | Sequence[str], source: str) -> list[str]:
    if isinstance(wanted, str):
        wanted = (
            [wanted] if wanted in columns else [part.strip() for part in wanted.split(",") if part.strip()]
        )
    named = []
    for pattern in wanted:
        found = (
            [column for column in columns if column == pattern]
            or [column for column in columns if column.casefold() == pattern.casefold()]
            or [column for column in columns if fnmatch.fnmatchcase(column.casefold(), pattern.casefold())]
            or [column for column in columns if column.startswith(f"{pattern}/")]
        )
        if not found:
            raise unknown_name(f"column of {source}:", pattern, columns)
        named += found
    return named


def _with_twins(fields: Fields, shapes: Shapes, as_successors: bool) -> Fields:
    """Take `obs2` or `state_` out of the observation, where it is the twin of `obs` or `state`."""
    columns = fields["observations"]
    for spelling in names.SUCCESSOR_SPELLINGS:
        stems = filter(None, map(names.STEM.match, columns))
        twins = {each.string: spelling.format(stem=each[0], rest=each.string[each.end() :]) for each in stems}
        others = set(twins.values())
        current = [column for column in columns if column not in others]
        if all(shapes.get(twins.get(column, "")) == shapes[column] for column in current):
            if "2" in spelling and any(plain(each).isalnum() and len(shapes[each]) < 2 for each in current):
                continue  # In a table, `obs` and `obs2` may be two sensors.
            following = {"next_observations": [twins[column] for column in current]} if as_successors else {}
            return fields | {"observations": current} | following
    return fields


def _pair_successors(fields: Fields, shapes: Shapes, were_chosen: bool, source: str) -> None:
    """Put the next observation's columns in the order of the observation's."""
    current, following = fields["observations"], fields.get("next_observations", [])
    under_next = {column[5:]: column for column in shapes if UNDER_NEXT.match(column)}
    by_suffix = {suffix("next_observations", column): column for column in following}
    paired = [
        under_next.get(column) or by_suffix.get(suffix("observations", column), "") for column in current
    ]
    if len(current) == 1 and [*by_suffix] == [""]:  # As with `obs_t` and `obs_tp1`.
        paired = paired if all(paired) else following
    if all(paired) and len(set(paired)) == len(paired):
        fields["next_observations"] = paired
    elif following and (any(paired) or not were_chosen):
        raise InputError(
            f"{source}: {_listed(following)} do not pair up with {_listed(current)}. List both, in the same "
            "order, with --column, or take successors from the following rows with --column "
            "next_observations=."
        )


def _report(fields: Fields, shapes: Shapes, chosen: set[str], source: str) -> None:
    if renamed := {field: columns for field, columns in fields.items() if columns != [field]}:
        mapping = "; ".join(f"{field} from {_listed(columns)}" for field, columns in renamed.items())
        log.log(NOTICE, "%s: %s.", source, mapping)
    for field in {"observations", "actions"} - chosen:
        whole = [column for column in fields[field] if suffix(field, column) == ""]
        if whole and len(fields[field]) > 1:
            remedy = f"If {whole[0]} is all of it, give --column {field}={whole[0]}."
            log.warning("%s: %s joins %s. %s", source, field, _listed(fields[field]), remedy)

    used = {column for columns in fields.values() for column in columns}
    unused = [each for each in shapes if each not in used and not names.ROW_NUMBER.fullmatch(plain(each))]
    # These are in most benchmark files, and their own libraries do not train on them either.
    extras = {each: each.split("/")[0] for each in unused if re.match("(infos?|metadata)(/|$)", each)}
    if others := [column for column in unused if column not in extras]:
        listed = _listed([*others, *dict.fromkeys(extras.values())])
        log.warning("%s: not using %s. --column names the fields.", source, listed)
    elif extras:
        log.info("%s: not using %s.", source, _listed(list(dict.fromkeys(extras.values()))))


def _listed(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - MAX_LISTED:,} more" if len(columns) > MAX_LISTED else ""
    return ", ".join(columns[:MAX_LISTED]) + more
