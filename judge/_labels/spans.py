"""Reads the spans that people marked, and counts where a measure's spans meet them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from judge._core import InputError, Measure, arg, as_text, log
from judge._core.rows import ResultRow
from judge._core.sentences import Stretch, sentences
from judge._core.spans import SUPPORTED, faulty
from judge._records.values import parse_list
from judge._stats import Floats

_QUOTE_KEYS = ("text", "quote")
_DOUBTS = {
    "repeated": "quotes stand more than once in their response, and the first place is taken. Offsets say which",
    "unwrapped": "spans are on responses that lost their thinking or wrapping. Offsets count from the answer's start",
}


def marks_in(text: str) -> list[Any] | None:
    """The faults that a cell lists, unchecked; None if it holds no list."""
    items = parse_list(f"[{text}]" if text.startswith("{") else text, numbers=True)
    if not isinstance(items, list):
        return None
    return [item for item in items if not (isinstance(item, dict) and item.get("label") == SUPPORTED)]


def _offset(given: Any) -> int:
    text = as_text(given).strip()
    if not text.removeprefix("-").isdecimal():
        raise ValueError(f"`{text:.20}` is no offset. Write a span as [START, END], in whole numbers")
    return int(text)


def _stretch(mark: Any, result: ResultRow, doubts: Counter[str]) -> Stretch:
    """Raises ValueError, with what is wrong."""
    response, quote, ends = as_text(result["record"].get("response")), mark, mark
    if isinstance(mark, dict):
        quote = next((mark[key] for key in _QUOTE_KEYS if key in mark), None)
        ends = [mark.get("start"), mark.get("end")] if "start" in mark or "end" in mark else None
    if isinstance(ends, list) and len(ends) == 2:
        start, end = map(_offset, ends)
        if not 0 <= start < end <= len(response):
            fault = (
                "holds nothing"
                if start >= end
                else f"is outside the response, of {len(response):,} characters"
            )
            raise ValueError(
                f"the span [{start}, {end}] {fault}. Offsets count from 0, and the end is left out"
            )
        if isinstance(quote, str) and quote.split() != response[start:end].split():
            raise ValueError(
                f"the span [{start}, {end}] holds {response[start:end]!r:.50}, and not its text {quote!r:.50}. "
                "Mend the offsets, or give the text alone"
            )
        doubts["unwrapped"] += "original_response" in result["record"]
        return start, end
    if not isinstance(quote, str) or not (quote := quote.strip()):
        raise ValueError(
            f"`{as_text(mark):.40}` is no span. Write [[START, END], ...], objects with `start` and `end`, or quotes"
        )
    if (start := response.find(quote)) < 0:
        raise ValueError(f"the response does not hold {quote!r:.60}. Quote it exactly")
    doubts["repeated"] += response.count(quote) > 1
    return start, start + len(quote)


def _covered(stretches: Iterable[Stretch], size: int) -> Any:
    covered = np.zeros(size, bool)
    for start, end in stretches:
        covered[start:end] = True
    return covered


def _outcomes(marked: Any, found: Any) -> list[int]:
    return [int(cell.sum()) for cell in (marked & found, marked & ~found, ~marked & found)]


def _found(result: ResultRow, measure: Measure, size: int, where: str) -> Iterator[Stretch]:
    for span in faulty(measure.pick(result["scores"]).get("spans", ())):
        if not 0 <= span["start"] <= span["end"] <= size:
            raise InputError(
                f"{where}: {measure.name} marks [{span['start']}, {span['end']}], which is outside the response, "
                f"of {size:,} characters. Mend that scorer, and run it again."
            )
        yield span["start"], span["end"]


def overlaps(
    labelled: Iterable[tuple[int, ResultRow, str]], measures: Sequence[Measure], name: str
) -> dict[str, Floats]:
    """For each measure, a row a record: hits, misses and false alarms in sentences, and the same in characters.

    The sentences are the same for every measure. One counts as marked if a span covers any part of it.

    Args:
        labelled: Each record's line, its result, and the cell that holds its spans.
        measures: Those that give spans.
        name: The labels', for messages.
    """
    counts: dict[str, list[list[int]]] = {measure.name: [] for measure in measures}
    doubts: Counter[str] = Counter()
    for line, result, cell in labelled:
        response = as_text(result["record"].get("response"))
        where, size = f"{arg('label', name)}: record {line} (id `{result['id']:.40}`)", len(response)
        try:
            marked = _covered([_stretch(mark, result, doubts) for mark in marks_in(cell) or ()], size)
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
        parts = sentences(response)
        for measure in measures:
            found = _covered(_found(result, measure, size, where), size)
            whole = (
                np.array([side[part.start : part.end].any() for part in parts], bool)
                for side in (marked, found)
            )
            counts[measure.name].append([*_outcomes(*whole), *_outcomes(marked, found)])
    for doubt, count in (+doubts).items():
        log.warning("%s", f"{arg('label', name)}: {count:,} {_DOUBTS[doubt]}.")
    return {name: np.array(rows, float).reshape(-1, 6) for name, rows in counts.items()}
