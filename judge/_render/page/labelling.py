"""A page on which a random sample is labelled blind. It is given no score, so it can show none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from judge._core import Image, Measure, RecordError
from judge._json import Json
from judge._render.page import described, document, embedded, listed
from judge._render.page.cutting import fitted
from judge._render.page.entries import entry_of
from judge._render.page.thumbnails import IS_URL, thumbnail
from judge._runs.reader import RUN_DIGITS

_RECORD_BYTES = 1_000_000
_SIDE = 1_024
"""Larger than in a report, since a person must see what the judge saw."""


class ToLabel(NamedTuple):
    """One record of the sample."""

    row: int
    """Its line in `results.jsonl`, from 1."""
    id: str
    digest: str
    """Its `record_digest`."""
    fields: Json
    """Those that may be shown, and no others."""
    asks: Sequence[str]
    """The names of the measures whose questions it is asked."""
    images: Sequence[Image] | str = ()
    """Or why they cannot be shown."""


def labelling_page(run: str, sample: Sequence[ToLabel], measures: Sequence[Measure]) -> str:
    """The whole file. Its labels are exported as picked "at random".

    Args:
        run: The run's `results_sha256`, or its first 12 digits.
        sample: The records, in the order in which they are to be labelled. Every one is held.
        measures: Those whose questions are asked.
    """
    pictures: dict[str, int] = {}
    """The place of each data URL."""

    def shown(image: Image) -> int | str:
        if not image.digest.startswith("sha256:"):
            return IS_URL
        try:
            return pictures.setdefault(thumbnail(image, _SIDE), len(pictures))
        except RecordError as error:
            return f"Not shown: {error}."

    entries = []
    for record in sample:
        images = (
            [f"Not shown: {record.images}."] if isinstance(record.images, str) else map(shown, record.images)
        )
        result = {"id": record.id, "record": record.fields, "images": list(images)}
        found = {"run": run[:RUN_DIGITS], "row": record.row, "digest": record.digest, "asks": record.asks}
        entries.append(fitted(entry_of(result | found), _RECORD_BYTES))
    data = {
        "labelling": embedded({"picked": "at random"}),
        "run": embedded({"measures": described(measures)}),
        "record": listed(entries),
        "image": embedded(list(pictures)),
    }
    return document("labelling", ["labels"], data, total=len(sample), several=len(measures) > 1)
