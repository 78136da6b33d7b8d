"""Words what is wrong with the input: a missing column with the map that would mend it, and doubtful groups."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from judge._core import InputError, Record, arg, as_text, fold
from judge._records.answers import answer_of
from judge._records.bindings import at_path
from judge._records.chat.conversation import Conversation
from judge._records.chat.messages import is_conversation
from judge._records.fields import FieldMap
from judge._records.names import ALIASES, AMBIGUOUS, EVIDENCE, MEANINGS, count_known, snake_case
from judge._records.paths import unpacked

_LISTED, _OFFERED = 30, 3
_ABOUT = re.compile(r"_(id|type|len|length|tokens|count|time|ms|score)$")
"""A column such as `question_type` or `response_length` describes a field, and does not hold it."""
Need = tuple[Sequence[str], str]
"""Fields of which any one will do, and what needs it."""


def missing_field(names: Sequence[str], needed_by: str, field_maps: Sequence[FieldMap]) -> InputError:
    """`field_maps` are those of the file and of any file joined to it."""
    return missing_fields([(names, needed_by)], field_maps)


def missing_fields(needs: Sequence[Need], field_maps: Sequence[FieldMap]) -> InputError:
    """One error for all that a file lacks, so that one more try is enough."""
    file = field_maps[0]
    for names, needed_by in needs:
        if refusal := file.refusals.get(fold(names[0])):
            return InputError(f"{file.name} has no `{names[0]}`, which {needed_by} needs: {refusal}")
    wanted: dict[str, str] = {}
    advice = []
    for names, needed_by in needs:
        if (listed := " or ".join(f"`{name}`" for name in names)) not in wanted:
            wanted[listed] = needed_by
            advice.append(_advice(names, needed_by, field_maps))
    lacks = ", and ".join(f"no {listed}, which {needed_by} needs" for listed, needed_by in wanted.items())
    said = " ".join([*file.refusals.values(), ". ".join(dict.fromkeys(advice))])
    return InputError(f"{file.name} has {lacks}. {_columns(field_maps)} {said}")


def _advice(names: Sequence[str], needed_by: str, field_maps: Sequence[FieldMap]) -> str:
    if needed_by == arg("by") and "," in names[0]:
        return f"For several fields, give each by itself: {arg('by', *names[0].split(','))}"
    return ". ".join(_offers(names, field_maps)) or (
        f"If a column holds {_meaning(names[0])}, name it with: {arg('map', f'{names[0]}=COLUMN')}"
    )


def offer(field: str, paths: Sequence[str]) -> str:
    """Suggests these columns for a field, and says what they must hold for the figures to be right."""
    maps = " or ".join(arg("map", f"{field}={path}") for path in paths)
    return f"Only if {' or '.join(f'`{path}`' for path in paths)} holds {_meaning(field)}, add: {maps}"


def _meaning(field: str) -> str:
    return MEANINGS.get(fold(field), "that field")


def _offers(names: Sequence[str], field_maps: Sequence[FieldMap]) -> Iterator[str]:
    if "response" in names:
        cells = field_maps[0].examples.items()
        chats = [
            name for name, cell in cells if is_conversation(unpacked(cell)) and Conversation.of(cell).answer
        ]
        yield from (offer("messages", [column]) for column in chats[:_OFFERED])
    taken = set[str]().union(*(field_map.taken_paths() for field_map in field_maps))
    for name in names:
        paths = _candidates([name, *ALIASES.get(fold(name), ())], AMBIGUOUS.get(fold(name), ()), field_maps)
        if fold(name) in (*EVIDENCE, "response"):  # an id or a group may well repeat another field
            paths = [path for path in paths if path not in taken and not _ABOUT.search(snake_case(path))]
        if fold(name) in EVIDENCE:
            paths = [path for path in paths if not any(_holds_the_answer(path, each) for each in field_maps)]
        if paths:
            yield offer(name, paths[:_OFFERED])


def _holds_the_answer(path: str, field_map: FieldMap) -> bool:
    """An answer that is checked against itself is always faithful."""
    response, other = field_map.bindings.get("response"), at_path(path, field_map.examples)
    if response is None or other is None:
        return False
    answer = as_text(answer_of(response.value(field_map.examples)))
    return response.spellings == other.spellings and (
        not response.steps or answer in as_text(other.value(field_map.examples))
    )


def missing_column(field: str, path: str, field_maps: Sequence[FieldMap]) -> InputError:
    """For a map of `field` to a `path` that none of the files has."""
    close = _candidates([re.split(r"[.\[]", path)[-1].rstrip("]"), path], (), field_maps)
    advice = f" Did you mean: {arg('map', f'{field}={close[0]}')}" if close else ""
    return InputError(
        f"{arg('map', f'{field}={path}')}: {field_maps[0].name} has no `{path}`. {_columns(field_maps)}{advice}"
    )


def _columns(field_maps: Sequence[FieldMap]) -> str:
    sentences = []
    for field_map in field_maps:
        names = [f"{name:.40}" for name in field_map.examples]
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        whose = "Its columns" if field_map is field_maps[0] else f"Those of {field_map.name}"
        sentences.append(f"{whose} are: {', '.join(names[:_LISTED]) or 'none'}{more}.")
    if field_maps[0].is_table and not count_known(field_maps[0].examples):
        sentences.append(
            f"If the file has no header, add {arg('no_header', True)}: they are then column_1 and so on."
        )
    return " ".join(sentences)


def _candidates(names: Sequence[str], ambiguous: Sequence[str], field_maps: Sequence[FieldMap]) -> list[str]:
    """Columns and nested paths that resemble one of the names, likeliest first."""
    last_names = {}
    for field_map in field_maps:
        for column, example in field_map.examples.items():
            if example is not None and not isinstance(example, dict):
                last_names[column] = column
            for path in _nested_paths(example, column):
                if not (last := path.rpartition(".")[2]).isdigit():
                    last_names[path] = last
    if names[0] in ("response", "question"):  # each is one text
        last_names = {path: last for path, last in last_names.items() if "*" not in path}
    scores = {path: _likeness(_letters(last), names, ambiguous) for path, last in last_names.items()}
    for path, last in last_names.items() if fold(names[0]) in EVIDENCE else ():
        if re.fullmatch(EVIDENCE[fold(names[0])], snake_case(last)):
            scores[path] = max(scores[path], 0.8)
    return sorted((path for path in scores if scores[path] >= 0.75), key=lambda path: -scores[path])


def _nested_paths(value: Any, path: str, depth: int = 3) -> Iterator[str]:
    """The paths below a value. None leads to one turn of a conversation, or to one of several items."""
    value = unpacked(value)
    if not depth or is_conversation(value):
        return
    if isinstance(value, dict):
        items = list(value.items())[:50]
    else:
        items = [("0" if len(value) == 1 else "*", value[0])] if isinstance(value, list) and value else []
    for key, item in items:
        if item is not None and not re.search(r"[.\[\]]", key):  # a map could not reach it
            yield f"{path}.{key}"
            yield from _nested_paths(item, f"{path}.{key}", depth - 1)


def _likeness(column: str, names: Sequence[str], ambiguous: Sequence[str]) -> float:
    if column in map(_letters, ambiguous):
        return 0.95
    spelling = max(difflib.SequenceMatcher(None, column[:100], _letters(name)).ratio() for name in names)
    own = _letters(names[0])
    return max(spelling, 0.75 if len(own) > 3 and own in column else 0)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


_LOOKED_AT = 5000
_SEPARATORS = {",": "commas", ";": "semicolons", "|": "bars"}


def doubtful_groups(field: str, records: Iterable[Record]) -> str | None:
    """For a field that the figures are split by, notices values that make other groups than seem to be meant."""
    values = dict.fromkeys(
        value for record in islice(records, _LOOKED_AT) if isinstance(value := record.get(field), str)
    )
    return _joined_groups(field, values)


def _joined_groups(field: str, values: Collection[str]) -> str | None:
    """Groups such as `a,b` beside `a` look like a list of groups written as one text."""
    for separator, called in _SEPARATORS.items():
        parts = [part.strip() for value in values for part in dict.fromkeys(value.split(separator))]
        example = next((value for value in values if separator in value), None)
        if example and len(set(parts)) < len(parts):
            return (
                f"`{field}` has values with {called}, such as `{example:.60}`, and each counts as one group. To put "
                f"such a record in each of its groups, add: {arg('map', f'{field}={field}.split({separator})')}"
            )
    return None
