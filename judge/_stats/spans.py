"""How well marked sentences and characters agree with those that people marked."""

from __future__ import annotations

import numpy as np

from judge._core import Estimate
from judge._stats.agreement import FEWEST, RARE, Figures, drawn, f1, missing, share, too_few
from judge._stats.intervals import Design, Resampled
from judge._stats.table import Floats, Ints

SPAN_FIGURES = ("sentence_precision", "sentence_recall", "sentence_f1", "character_f1")
_UNMARKED = "people marked nothing in these records"


def _share(hits: Floats, others: Floats, clusters: Ints, why_none: str) -> Estimate:
    counts = np.concatenate([hits, others]).astype(int)
    is_hit = np.repeat(np.arange(len(counts)) < len(hits), counts)
    return share(
        is_hit, np.ones(len(is_hit), bool), Design(np.repeat(np.tile(clusters, 2), counts)), why_none
    )


def _f1(counts: Floats, clusters: Ints) -> Estimate:
    marked = np.count_nonzero(counts[:, :2].any(axis=1))
    if not marked:
        return missing(_UNMARKED)
    used = counts.any(axis=1)  # a record in which nothing is marked says nothing of F1
    design = Design(np.unique(clusters[used], return_inverse=True)[1])
    why_none = f"an interval needs {RARE} records with a labelled span" if marked < RARE else None
    if too_few(int(used.sum()), design):
        why_none = f"an interval needs spans in {FEWEST} records or clusters"
    return drawn(Resampled(counts[used], design), f1, why_none, 0)


def of_spans(counts: Floats, design: Design) -> Figures:
    """Each of `SPAN_FIGURES`, pooled over the records. A record's sentences are one cluster, or lie in one.

    Args:
        counts: A row a record: hits, misses and false alarms in sentences, and the same in characters.
        design: The records' clusters.
    """
    clusters = np.arange(len(counts)) if design.clusters is None else design.clusters
    hits, misses, alarms = counts[:, :3].T
    return {
        "sentence_precision": _share(hits, alarms, clusters, "the judge marked no sentence"),
        "sentence_recall": _share(hits, misses, clusters, _UNMARKED),
        "sentence_f1": _f1(counts[:, :3], clusters),
        "character_f1": _f1(counts[:, 3:], clusters),
    }
