"""Makes a record of each assistant turn of a conversation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from judge._core import Image, Record, as_list, as_text, fold, is_blank
from judge._json import Json
from judge._records.answers import answer_of
from judge._records.chat.conversation import Conversation
from judge._records.chat.messages import is_conversation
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
        if is_conversation(turns := unpacked(follow(record.fields, steps))):
            return steps, turns
    return None


def each_turn(record: Record) -> Iterator[Record]:
    """A record for each answer, with only what came before it. One that has no answer still gives a record."""
    steps, turns = _find(record) or ((), [])
    chat = Conversation(turns)
    ends, is_answered = chat.answer_ends(), chat.answer is not None
    is_last_missing = not ends or (not is_answered and record.get("response") is not None)
    own = set(map(as_text, chat.history or ()))
    outside = [turn for turn in as_list(record.get("history")) if as_text(turn) not in own]
    # A call takes its result from a later turn, so only turns without tools are read once for all.
    read = [
        item if any(part.kind in ("call", "result") for part in turn.parts) else turn
        for item, turn in zip(turns, chat.turns, strict=True)
    ]
    evidence = Conversation.of(turns, record.get("output") or record.get("original_response")).context or []
    for number, end in enumerate(ends, 1):
        before = Conversation(read[:end])
        turn = _cut(record, replaced(record.fields, steps, turns[:end]), before, evidence, chat)
        if number < len(ends) or is_last_missing or not is_answered:
            turn.fields |= {name: None for name in record.fields if fold(name) in _OF_LAST_ANSWER} | {
                "question": before.question,
                "response": answer_of(before.turns[-1].text),
                "history": [*outside, *(before.history or ())] or None,
            }
        yield _numbered(turn, number)
    if is_last_missing:
        yield _numbered(record, len(ends) + 1)


def _cut(
    record: Record, fields: Json, before: Conversation, evidence: list[str], whole: Conversation
) -> Record:
    """The record without the `evidence` and the images that later turns brought."""
    cut = Record(record.id, fields, record.find_images)
    if evidence:
        later = set(evidence).difference(before.context or ())
        cut.fields["context"] = [
            chunk for chunk in as_list(record.get("context")) if as_text(chunk) not in later
        ]
    images = as_list(record.get("image"))
    if images and len(images) == len(whole.images or ()):
        count = len(before.images or ())
        cut.fields["image"] = images[:count] or None
        cut.find_images = partial(_first_images, record, count)
    return cut


def _first_images(record: Record, count: int) -> tuple[Image, ...]:
    return record.find_images()[:count] if count else ()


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
