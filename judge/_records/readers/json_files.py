"""Parses JSONL and JSON, and says where a file is malformed."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import orjson

from judge._core import InputError, as_text
from judge._json import Json
from judge._records import limits
from judge._records.readers.json_shapes import records_in
from judge._records.readers.streams import PLAIN, ReadOptions, lines
from judge._records.values import plain

# Older versions of orjson write 1e30. With them, most lines take the slow path, which is still right.
_EXPONENT = b"e+" if b"e+" in orjson.dumps(1e30) else b"e"
_GAP = re.compile(r"[\s\ufeff\x1a]*")


def read_json(text: IO[str], name: str, options: ReadOptions = PLAIN) -> Iterator[Json]:
    if _is_line_by_line(text, name):
        for number, line in enumerate(lines(text, name), 1):
            for value in _parse(line, name, number):
                if type(value) is not dict:
                    raise _not_a_record(value, f"{name}, line {number}")
                yield value
        return
    text.seek(0)
    document = text.read(limits.MAX_DOCUMENT + 1)
    if len(document) > limits.MAX_DOCUMENT:
        raise InputError(f"{name}: {limits.DOCUMENT_TOO_LARGE}.")
    values = _parse(document, name, None)
    del document
    if len(values) == 1 and isinstance(values[0], dict) and not _is_lone_line(values[0], name):
        values = records_in(values[0], name, options)
    items = chain.from_iterable(value if isinstance(value, list) else [value] for value in values)
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise _not_a_record(item, f"{name}, item {number}")
        yield item


def _is_line_by_line(text: IO[str], name: str) -> bool:
    """Whether there are several lines, and the first is a whole object."""
    text.seek(0)
    starts = iter(lambda: text.readline(limits.MAX_RECORD), "")
    first = list(islice((line for line in starts if line.strip()), 2))
    if len(first) < 2 or not first[0].lstrip().startswith("{"):
        return False
    try:
        _parse(first[0], name, 1)
    except InputError:
        return False
    return True


def _is_lone_line(value: Json, name: str) -> bool:
    """Whether this is the one record of a JSONL file, so that the lists in it are its own."""
    named_jsonl = name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return named_jsonl and not all(isinstance(item, list | dict) for item in value.values())


def _not_a_record(value: Any, place: str) -> InputError:
    found = as_text(value)[:40] or "null"
    return InputError(f'{place}: a record is an object such as {{"response": "..."}}, but this is: {found}')


def _parse(text: str, name: str, line: int | None) -> list[Any]:
    """The values in a line or a document: one, as a rule."""
    try:
        value = orjson.loads(text)
        # orjson silently drops a repeated key, and turns an integer past 64 bits into a float. Writing the
        # value again shows both: quotes go missing, or an exponent appears.
        again = orjson.dumps(value)
        if again.count(b'"') == text.count('"') and _EXPONENT not in again:
            return [value]
    except (ValueError, TypeError):
        pass
    place = name if line is None else f"{name}, line {line}"
    try:
        return _parse_with_care(text)
    except json.JSONDecodeError as error:
        raise _malformed(error, name, line) from None
    except RecursionError:
        raise InputError(f"{place}: {limits.TOO_DEEP}.") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from None


def _parse_with_care(text: str) -> list[Any]:
    """Also takes NaN, raw tabs and half emoji, which Python and other writers do produce."""
    values, position = [], 0
    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        value, position = _DECODER.raw_decode(text, gap.end())
        values.append(plain(value))
    return values


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if value is not merged[key] and value != merged[key]:
                both = f"{value!r:.40} and {merged[key]!r:.40}"
                raise ValueError(f'the key "{key}" appears twice in one object, as {both}. Keep one')
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_without_conflicts, strict=False)


def _malformed(error: json.JSONDecodeError, name: str, line: int | None) -> InputError:
    text = error.doc.rstrip()
    position = min(error.pos, len(text))
    column = position - text.rfind("\n", 0, position)
    rest, before = text[position : position + 30], text[max(position - 80, 0) : position].rstrip()
    if not rest or error.msg.startswith("Unterminated"):
        advice = "It is cut off: finish or remove that record"
    elif rest.startswith(("'", "True", "False", "None")):
        advice = "This is how Python prints values: write the file with json.dumps"
    elif rest.startswith("```"):
        advice = "Remove the lines of the Markdown fence"
    elif rest.startswith(("//", "/*", "#")):
        advice = "JSON has no comments: remove it"
    elif rest.startswith(",") or (before.endswith(",") and rest.startswith(("}", "]"))):
        advice = "Remove the extra comma"
    else:
        advice = f"Mend it near {rest!r}"
    line = line or text.count("\n", 0, position) + 1
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return InputError(f"{name}, line {line}, column {column}: not valid JSON ({problem}). {advice}.")
