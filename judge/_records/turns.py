"""Makes a record of each assistant turn of a conversation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from judge._core import Image, Record, as_list, fold, is_blank
from judge._json import Json
from judge._records import conversations
from judge._records.answers import answer_of
from judge._records.paths import follow, replaced, unpacked

CONVERSATION, NUMBER = "conversation_id", "assistant_turn"
ADDED = (CONVERSATION, NUMBER, "history")
PLACES = (
    ("messages",),
    ("conversations",),
    ("conversation",),
    ("body", "messages"),
    ("input",),
    ("user_input",),
    ("turns",),
)
"""Where a record may hold its conversation."""
_OF_LAST_ANSWER = ("reference", "label", "samples", "baseline", "output", "original_response")


def holds_conversation(record: Record) -> bool:
    return _find(record) is not None


def _find(record: Record) -> tuple[tuple[str, ...], list[Any]] | None:
    for steps in PLACES:
        if conversations.is_conversation(turns := unpacked(follow(record.fields, steps))):
            return steps, turns
    return None


def each_turn(record: Record) -> Iterator[Record]:
    """A record for each answer, with only what came before it. One that has no answer still gives a record."""
    steps, turns = _find(record) or ((), [])
    ends = conversations.answer_ends(turns)
    is_answered_apart = conversations.last_answer(turns) is None and record.get("response") is not None
    is_last_missing = not ends or is_answered_apart
    for number, end in enumerate(ends, 1):
        is_last = number == len(ends) and not is_last_missing and conversations.last_answer(turns) is not None
        turn = _cut(record, steps, turns, end)
        if not is_last:
            turn.fields |= _earlier_answer(record, turns, end)
        yield _numbered(turn, number)
    if is_last_missing:
        yield _numbered(record, len(ends) + 1)


def _cut(record: Record, steps: tuple[str, ...], turns: list[Any], end: int) -> Record:
    """The record without the later turns, or the evidence that they brought."""
    before = turns[:end]
    cut = Record(record.id, replaced(record.fields, steps, before), record.find_images)
    results = conversations.tool_results(turns, record.get("output"))
    if results and record.get("context") == results:
        cut.fields["context"] = conversations.tool_results(before) or []
    images = as_list(record.get("image"))
    if images and len(images) == len(conversations.shown_images(turns) or ()):
        count = len(conversations.shown_images(before) or ())
        cut.fields["image"] = images[:count] or None
        cut.find_images = partial(_first_images, record, count)
    return cut


def _first_images(record: Record, count: int) -> tuple[Image, ...]:
    return record.find_images()[:count] if count else ()


def _earlier_answer(record: Record, turns: list[Any], end: int) -> Json:
    """The fields that replace those of the last answer."""
    before, whole, own = turns[:end], as_list(record.get("history")), conversations.history(turns) or []
    outside = [turn for turn in whole if turn not in own]  # such as a system prompt in a column of its own
    return {name: None for name in record.fields if fold(name) in _OF_LAST_ANSWER} | {
        "question": conversations.last_question(before),
        "response": answer_of(conversations.last_answer(before)),
        "history": [*outside, *(conversations.history(before) or ())] or None,
    }


def _numbered(record: Record, number: int) -> Record:
    fields, turn_id = dict(record.fields), f"{record.id}:{number}"
    has_id = not is_blank(fields.get("id"))
    if is_blank(record.get(CONVERSATION)):  # row numbers start again in each file
        fields[CONVERSATION] = (
            record.id if has_id or "file" not in fields else f"{fields['file']}:{record.id}"
        )
    if has_id:
        fields["id"] = turn_id
    return Record(turn_id, fields | {NUMBER: number}, record.find_images)
