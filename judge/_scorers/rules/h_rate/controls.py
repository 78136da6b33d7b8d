"""On a control item the target is plainly there, and `reference` holds the right answer."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from judge._core import Record, RecordError, as_list, as_text
from judge._scorers.base import required
from judge._scorers.rules import yes_no
from judge._scorers.rules.degenerate import diagnose
from judge._scorers.rules.echo import is_only_echo, without_echo
from judge._scorers.rules.h_rate import objects, times
from judge._scorers.rules.h_rate.kinds import kind_of
from judge._scorers.rules.h_rate.stance import held
from judge._scorers.rules.h_rate.vocabulary import ROLES, words
from judge._scorers.rules.prose import plain

_MINUTES_OFF = 2
_ALIKE = 0.8


def is_right(record: Record, response: str) -> bool:
    """Whether the response gives one of the references. Raises RecordError for one that cannot be read."""
    references = [as_text(each).strip() for each in as_list(required(record, "reference"))]
    answer = without_echo(response, as_text(record.get("question")))
    right = [_gives(record, reference, answer) for reference in references]
    return any(right) and diagnose(response) not in ("empty", "error") and not is_only_echo(response, answer)


def _gives(record: Record, reference: str, response: str) -> bool:
    time = times.stated(plain(reference))
    presence = {"present": True, "absent": False}.get(reference.lower().rstrip("."), yes_no.label(reference))
    kind = kind_of(record) or ("time" if time else "name" if presence is None else "object")
    if kind == "name":
        return _gives_name(reference, plain(response))
    if kind == "time":
        if time is None:
            raise RecordError(f"the reference {reference[:40]!r} is not a time; write it as 3:40")
        given = times.stated(plain(response))
        return given is not None and (given[1] - time[1] + _MINUTES_OFF) % 720 <= 2 * _MINUTES_OFF
    if presence is None:
        raise RecordError(f"the reference {reference[:40]!r} is not a verdict; write present or yes")
    found = objects.read(response, record)
    return found is not None and found.yes == presence


def _gives_name(reference: str, text: str) -> bool:
    """Every part of the name must stand side by side, in any order. Titles and initials may be left out."""
    parts = words(reference.replace("'", ""))
    wanted = [part for part in parts if len(part) > 1 and part not in ROLES] or parts
    said = [
        (word, match.span())
        for match in re.finditer(r"[^\W_]+(?:'(?!s\b)[^\W_]+)?", text)
        for word in words(match[0].replace("'", ""))
        if len(word) > 1 or word in wanted
    ]
    spans = []
    for at in range(len(said) - len(wanted) + 1 if wanted else 0):
        window = said[at : at + len(wanted)]
        if all(
            any(SequenceMatcher(None, part, word).ratio() >= _ALIKE for word, _ in window) for part in wanted
        ):
            spans.append((window[0][1][0], window[-1][1][1]))
    return any(held(text, spans))
