"""Few-shot examples for a rubric, from a file of labelled records."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from judge._core import (
    Image,
    InputError,
    Invalid,
    Message,
    Record,
    RecordError,
    Reply,
    as_text,
    is_blank,
    lookup,
)
from judge._core.values import as_label
from judge._json import Json, dumps, loads
from judge._records import Selection, read
from judge._rubric import Rubric, RubricFiles
from judge._rubric.scale import Scale

MOST = 50
"""Each example is sent with every request."""
HUMAN, WHOLE_REPLY = "human", "judge_reply"
_TRUTH = {"yes": True, "no": False}


def example_key(fields: Json, images: Sequence[str] = ()) -> str:
    """The same for an example and for its record in any run. `images` are the digests of those that were shown."""
    said = [as_text(lookup(fields, name)).split() for name in ("question", "response")]
    return hashlib.sha256(dumps([*said, list(images)])).hexdigest()[:16]


def add_examples(rubric: Rubric, file: str, files: RubricFiles) -> tuple[str, ...]:
    """Gives the rubric a turn and a reply for each labelled record, and returns their keys. Raises InputError.

    A run folder keeps the turns, so that a replay needs neither the file nor its images.
    """
    name, images = f"examples:{rubric.name}", dict[str, Image]()
    if not files.sealed:
        with read(files.path(file), Selection()) as dataset:
            files.texts[name] = dumps(_examples(rubric, dataset, file, images)).decode()
    examples = loads(files.read(name))
    for example in examples:
        shown = tuple(images.get(digest) or Image(digest) for digest in example["images"])
        rubric.examples += [Message("user", example["shown"], shown), Message("assistant", example["reply"])]
    return tuple(example["key"] for example in examples)


def _examples(rubric: Rubric, records: Iterable[Record], file: str, images: dict[str, Image]) -> list[Json]:
    examples: list[Json] = []
    for record in records:
        try:
            if (reply := _reply(rubric, record)) is None:
                continue
            turn = rubric.render(record, rubric.values(record)).messages[-1]
            images |= {image.digest: replace(image, url=partial(str, image.url())) for image in turn.images}
        except (RecordError, Invalid) as problem:
            raise InputError(f"{file}, record {record.id} cannot be an example: {problem}.") from None
        digests = [image.digest for image in turn.images]
        key = example_key(record.fields, digests)
        examples.append({"shown": turn.text, "images": digests, "reply": reply, "key": key})
        if len(examples) > MOST:
            raise InputError(
                f"{file} has over {MOST} labelled records, and each is sent with every request. Keep a few."
            )
    if not examples:
        columns = " and ".join(f"`{name}`" for name in rubric.scales)
        raise InputError(
            f"{file}: no record has a label. Put each example's verdict in {columns} or in `{HUMAN}`, or the whole "
            f"reply in `{WHOLE_REPLY}`."
        )
    return examples


def _reply(rubric: Rubric, record: Record) -> str | None:
    """What the judge should say of it; None if it has no label."""
    if not is_blank(whole := record.get(WHOLE_REPLY)):
        rubric.parse(Reply("", "", as_text(whole)), record)
        return as_text(whole)
    if rubric.front.scorer != "votes" and not is_blank(record.get(HUMAN)):
        raise RecordError(
            f"this rubric's reply is more than a verdict, so give the whole of it in `{WHOLE_REPLY}`"
        )
    verdicts = {
        name: _verdict(record, name, scale, len(rubric.scales)) for name, scale in rubric.scales.items()
    }
    if all(verdict is None for verdict in verdicts.values()):
        return None
    if lacking := [name for name, verdict in verdicts.items() if verdict is None]:
        raise RecordError(f"it has no `{lacking[0]}`")
    reasoning = as_text(record.get("reasoning") or record.get("note")).strip()
    if rubric.schema:
        given = verdicts | ({"reasoning": reasoning} if reasoning else {})
        return dumps({name: given[name] for name in rubric.schema.properties if name in given}).decode()
    reply = f"{reasoning}\n{rubric.write_reply(verdicts, 0, '')}".strip()
    if rubric.parse(Reply("", "", reply), record).values != verdicts:
        raise RecordError(f"the pattern misreads its reply, so give the whole of it in `{WHOLE_REPLY}`")
    return reply


def _verdict(record: Record, name: str, scale: Scale, criteria: int) -> object:
    """From the criterion's own column. Else from `human`, in which, as on a sheet, yes means flagged."""
    is_own = criteria > 1 or not is_blank(record.get(name))
    if is_blank(cell := record.get(name if is_own else HUMAN)):
        return None
    verdict = scale.read(as_text(cell))
    if scale.boolean and (said := _TRUTH.get(as_label(cell))) is not None:
        verdict = said if is_own else said == scale.flag(1)
    if not scale.holds(verdict):
        raise RecordError(f"its label `{as_text(cell):.40}` is not on the scale ({scale.describe()})")
    return verdict
