"""Chooses the records that the page holds: failures, split votes and flags first, then an even sample."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge._core.rows import Manifest
from judge._json import loads, loads_exact
from judge._render.charts.data import leading
from judge._render.page.entries import entry_of, origin
from judge._render.page.size import embedded, fitted
from judge._render.page.tally import Tally, flags_of, groups_of
from judge._render.page.thumbnails import Thumbnails
from judge._scores.columns import FAILED
from judge._scores.scores import Scores

_MOST_RECORDS = 5_000
_RECORD_BYTES = 16_000, 200_000
"""What one record may take, in the largest runs and in the smallest."""
_SCATTER = 2_654_435_761
"""Ranks rows so that the first few, however many are taken, lie evenly over the whole run."""


class Share(NamedTuple):
    """How many records of some kind the page holds, and how many the run has."""

    held: int
    total: int


class Chosen(NamedTuple):
    """The records on the page."""

    records: list[bytes]
    """As JSON, in input order."""
    failed: Share
    split: Share
    flagged: Share
    left_out: bytes
    """The tally of the other records, as JSON."""


def choose(
    scores: Scores,
    lines: Iterable[bytes],
    manifest: Manifest,
    by: Sequence[str],
    room: int,
    images: Thumbnails,
) -> Chosen:
    """Reads `lines` once, and keeps no more than `room` bytes."""
    each = min(max(room // max(1, scores.size), _RECORD_BYTES[0]), _RECORD_BYTES[1])
    shown = leading([columns.measure for columns in scores.columns])
    own = [columns for columns in scores.columns if columns.measure in shown]
    kinds = (
        np.any([columns.outcomes == FAILED for columns in own], axis=0),
        np.any([columns.split for columns in own], axis=0),
        np.any([flags_of(columns, scores.everything) == 1 for columns in own], axis=0),
    )
    order, tally = _order(kinds, scores.size), Tally(scores, by)
    held = dict.fromkeys(order, b"")
    for row, line in enumerate(lines):
        if row not in held:
            if tally.reads_records:
                tally.add(row, loads(line)["record"])
            continue
        result = loads_exact(line)
        if "row" not in result:
            assert scores.size == manifest["records"], "these lines must each bring their `origin`"
            result |= origin(manifest, row + 1, result)
        held[row] = embedded(entry := entry_of(result))
        if len(held[row]) > each:
            held[row] = fitted(entry, each)
            tally.add(row, result["record"])  # while it is whole, in case it finds no room

    groups = [(scores.labels(name), scores.codes(name, scores.everything)) for name in by]
    kept: dict[int, bytes] = {}
    for row in order:
        entry = loads(held[row])
        entry["group"] = [groups_of(labels[codes[row]]) for labels, codes in groups]
        entry["split"] = [
            columns.measure.name
            for columns in scores.columns
            if columns.split[row] and not columns.measure.judge
        ]
        entry["images"] = images.of(row, entry)
        data = fitted(entry, each + 1000)
        room -= len(data) + 2
        if room < 0:
            break
        kept[row] = data
        del held[row]
    for row, data in held.items():
        if "cut" not in (entry := loads(data)):
            tally.add(row, entry["record"])
    rows = sorted(kept)
    failed, split, flagged = (Share(int(marked[rows].sum()), int(marked.sum())) for marked in kinds)
    return Chosen([kept[row] for row in rows], failed, split, flagged, tally.without(rows))


def _order(kinds: Sequence[NDArray[np.bool_]], size: int) -> list[int]:
    """The kinds take turns, so that none crowds out another, and every tenth is any record."""
    ranked = np.argsort(np.arange(size, dtype=np.uint32) * np.uint32(_SCATTER))
    turns = itertools.zip_longest(*(ranked[marked[ranked]][:_MOST_RECORDS].tolist() for marked in kinds))
    urgent = list(dict.fromkeys(row for turn in turns for row in turn if row is not None))
    sample = ranked[:_MOST_RECORDS].tolist()
    order = (row for n, first in enumerate(sample) for row in (*urgent[9 * n : 9 * n + 9], first))
    return list(dict.fromkeys(order))[:_MOST_RECORDS]
