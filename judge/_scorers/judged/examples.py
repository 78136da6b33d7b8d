"""Few-shot examples for a rubric, from a file of labelled records."""

from __future__ import annotations

import hashlib
import re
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
    arg,
    as_text,
    is_blank,
    lookup,
)
from judge._core.rows import ResultRow
from judge._core.values import as_label
from judge._json import Json, dumps, loads
from judge._records import Selection, read
from judge._rubric import Rubric, RubricFiles
from judge._rubric.scale import Scale

MOST = 50
"""Each example is sent with every request."""
HUMAN, WHOLE_REPLY = "human", "judge_reply"
_GUARD = re.compile(r"^'(?=\s*[=+\-@])")
_TRUTH = {"yes": True, "no": False}


def _key(question: object, response: object, images: Sequence[str]) -> str:
    """Only words count, since a spreadsheet may have changed the rest."""
    said = [re.findall(r"\w+", as_text(text)) or as_text(text).strip() for text in (question, response)]
    return hashlib.sha256(dumps([*said, list(images)])).hexdigest()[:16]


def keys_of(result: ResultRow) -> set[str]:
    """Those of the examples that a stored record could be. An example need not have its question or its images."""
    question, response = (lookup(result["record"], name) for name in ("question", "response"))
    images = result.get("images")
    shown = ((), images if isinstance(images, list) else ())
    return {_key(asked, response, own) for asked in (question, None) for own in shown}


def add_examples(rubric: Rubric, file: str, files: RubricFiles) -> tuple[str, ...]:
    """Gives the rubric a turn and a reply for each labelled record, and returns their keys. Raises InputError.

    A run folder keeps the turns, so that a replay needs neither the file nor its images.
    """
    name, images = f"examples:{rubric.name}", dict[str, Image]()
    if not files.sealed:
        with read(files.path(file), Selection()) as dataset:
            if lacking := [field for field in rubric.template.required if not dataset.has(field)]:
                raise InputError(
                    f"{file} has no column `{lacking[0]}`, which an example needs as any record does. Name its columns "
                    f"as the fields are named: {arg('map')} does not apply to it."
                )
            files.texts[name] = dumps(_examples(rubric, dataset, file, images)).decode()
    examples = loads(files.read(name))
    for example in examples:
        shown = tuple(images.get(digest) or Image(digest) for digest in example["images"])
        rubric.examples += [Message("user", example["shown"], shown), Message("assistant", example["reply"])]
    return tuple(example["key"] for example in examples)


def _examples(rubric: Rubric, records: Iterable[Record], file: str, images: dict[str, Image]) -> list[Json]:
    examples: list[Json] = []
    for record in map(_unguarded, records):
        try:
            if (reply := _reply(rubric, record)) is None:
                continue
            turn = rubric.render(record, rubric.values(record)).messages[-1]
            images |= {image.digest: replace(image, url=partial(str, image.url())) for image in turn.images}
        except (RecordError, Invalid) as problem:
            raise InputError(f"{file}, record {record.id} cannot be an example: {problem}.") from None
        digests = [image.digest for image in turn.images]
        key = _key(record.get("question"), record.get("response"), digests)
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


def _unguarded(record: Record) -> Record:
    """A sheet to label has an apostrophe before each text that a spreadsheet would take for a formula."""
    if "sheet_key" in record.fields:
        record.fields = {k: _GUARD.sub("", v) if isinstance(v, str) else v for k, v in record.fields.items()}
    return record


def _reply(rubric: Rubric, record: Record) -> str | None:
    """What the judge should say of it; None if it has no label."""
    if not is_blank(whole := record.get(WHOLE_REPLY)):
        rubric.parse(Reply("", "", as_text(whole)), record)
        return as_text(whole)
    is_labelled = any(not is_blank(record.get(name)) for name in (HUMAN, *rubric.scales))
    if not is_labelled:
        return None
    if rubric.front.scorer != "votes" or not rubric.schema:
        raise RecordError(
            f"this rubric's reply is more than a verdict in JSON, so give the whole of it in `{WHOLE_REPLY}`"
        )
    verdicts = {
        name: _verdict(record, name, scale, len(rubric.scales)) for name, scale in rubric.scales.items()
    }
    if lacking := [name for name, verdict in verdicts.items() if verdict is None]:
        raise RecordError(f"it has no `{lacking[0]}`")
    reasoning = as_text(record.get("reasoning") or record.get("note")).strip()
    given = verdicts | ({"reasoning": reasoning} if reasoning else {})
    return dumps({name: given[name] for name in rubric.schema.properties if name in given}).decode()


def _verdict(record: Record, name: str, scale: Scale, criteria: int) -> object:
    """From `human`, in which, as on a sheet, yes means flagged. Else from the criterion's own column."""
    is_own = criteria > 1 or is_blank(record.get(HUMAN))
    if is_blank(cell := record.get(name if is_own else HUMAN)):
        return None
    verdict = scale.read(as_text(cell))
    if scale.boolean and (said := _TRUTH.get(as_label(cell))) is not None:
        verdict = said if is_own else said == scale.flag(1)
    if not scale.holds(verdict):
        raise RecordError(
            f"its label `{as_text(cell):.40}` is not on the scale ({scale.describe()}). Write a score"
        )
    return verdict
