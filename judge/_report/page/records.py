"""Chooses the records that the page holds: failures and split votes first, then an even sample."""

from __future__ import annotations

import heapq
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from judge._json import loads
from judge._report.charts.data import label, leading
from judge._report.page.size import embedded, fitted
from judge._report.page.thumbnails import Thumbnails
from judge._stats.table import FAILED, Table

_MOST_RECORDS = 5_000
_RECORD_BYTES = 16_000, 200_000
"""What one record may take, in the largest runs and in the smallest."""
_VALID_VOTE = re.compile(rb'\{"value":([^n,][^,]*),"reasoning":')
_SCATTER = 2_654_435_761
"""Ranks rows so that the first few, however many are taken, lie evenly over the whole run."""


class Chosen(NamedTuple):
    records: list[bytes]
    """As JSON, in input order."""
    failed: tuple[int, int]
    """How many the page holds, and how many the run has."""
    split: tuple[int, int]


def split_rubrics(line: bytes) -> list[int]:
    """The places among the line's scores of those whose valid votes differ.

    It reads the raw bytes, since parsing every line would cost more than the rest of the page. Quotes
    inside a text are escaped, so no text can pass for a vote.
    """
    if b'},{"value":' not in line:
        return []
    scores = line[line.find(b'},"scores":{') :].split(b',"votes":[')[1:]
    return [
        place
        for place, score in enumerate(scores)
        if len(values := set(_VALID_VOTE.findall(score))) > 1 and len(set(map(_value, values))) > 1
    ]


def _value(text: bytes) -> bytes:
    return text.removesuffix(b".0")


def choose(table: Table, lines: Iterable[bytes], by: Sequence[str], room: int, images: Thumbnails) -> Chosen:
    """Reads `lines` once, and keeps no more than `room` bytes."""
    each = min(max(room // max(1, table.size), _RECORD_BYTES[0]), _RECORD_BYTES[1])
    failed = np.zeros(table.size, bool)
    shown = leading([columns.measure for columns in table.columns])
    for columns in table.columns:
        if columns.measure in shown:
            failed |= columns.outcomes == FAILED
    ranked = np.argsort(np.arange(table.size, dtype=np.uint32) * np.uint32(_SCATTER))
    failures = ranked[failed[ranked]][:_MOST_RECORDS].tolist()
    sample = ranked[:_MOST_RECORDS].tolist()
    wanted = {*failures, *sample}

    held: dict[int, bytes] = {}
    splits: list[tuple[int, int]] = []  # a heap of the best ranked so far
    split: dict[int, list[int]] = {}
    split_count = 0
    places: set[int] = set()  # of the rubrics that this page is about
    for row, line in enumerate(lines):
        keep = row in wanted
        if row == 0:
            places = {
                n for n, name in enumerate(loads(line)["scores"]) if any(m.rubric == name for m in shown)
            }
        if (rubrics := split_rubrics(line)) and places.intersection(rubrics):
            split_count += 1
            heapq.heappush(splits, (-(row * _SCATTER % 2**32), row))
            dropped = heapq.heappop(splits)[1] if len(splits) > _MOST_RECORDS else None
            if dropped is not None and dropped not in wanted:
                held.pop(dropped, None)
                split.pop(dropped, None)
            if keep := keep or dropped != row:
                split[row] = rubrics
        if keep:
            held[row] = line if len(line) <= each else fitted(loads(line), each)

    # Failures and splits take turns, so that neither crowds out the other, and every tenth is any record.
    turns = itertools.zip_longest(failures, (row for _, row in sorted(splits, reverse=True)))
    urgent = [row for pair in turns for row in pair if row is not None]
    order = [row for n, first in enumerate(sample) for row in (*urgent[9 * n : 9 * n + 9], first)]
    groups = [(table.labels(name), table.codes(name, table.everything)) for name in by]
    kept: dict[int, bytes] = {}
    for row in order:
        if row in kept or row not in held:
            continue
        entry = loads(held.pop(row))
        entry["row"] = row + 1
        entry["group"] = [label(labels[codes[row]]) for labels, codes in groups]
        entry["split"] = [name for n, name in enumerate(entry["scores"]) if n in split.get(row, ())]
        entry["images"] = images.of(row, entry)
        data = embedded(entry)
        data = data if len(data) <= each + 1000 else fitted(entry, each)
        if (room := room - len(data) - 2) < 0:
            break
        kept[row] = data
        if len(kept) == _MOST_RECORDS:
            break
    return Chosen(
        [kept[row] for row in sorted(kept)],
        (int(failed[list(kept)].sum()), int(failed.sum())),
        (len(kept.keys() & split.keys()), split_count),
    )
