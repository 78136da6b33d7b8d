"""How well several votes, judges or people agree with one another."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np

from judge._stats import intervals
from judge._stats.agreement import Figures, drawn, mean, mean_distance, missing, too_few
from judge._stats.intervals import Design, Resampled
from judge._stats.table import Floats, Ints


def _fleiss(size: Any, agreed: Any, flagged: Any) -> Any:
    return 1 - (size - agreed) / (2 * flagged * (1 - flagged / size))


def among_raters(values: Floats, flags: Floats | None, design: Design) -> Figures:
    """A row a record, a column a vote or judge, NaN where it failed. Each row has two that did not."""

    def distances(table: Floats) -> Floats:
        pairs = combinations(table.T, 2)
        return np.column_stack([np.abs(one - other) for one, other in pairs])

    apart = distances(values)
    same = np.count_nonzero(apart < 1e-9, axis=1) / np.count_nonzero(~np.isnan(apart), axis=1)
    found = {
        "same_score": mean(same, design, (0, 1)),
        "score_gap": mean_distance(np.nanmean(apart, axis=1), design),
    }
    if flags is not None:
        agreed, flagged = 1 - np.nanmean(distances(flags), axis=1), np.nanmean(flags, axis=1)
        found["same_flag"] = mean(agreed, design, (0, 1))
        found["split"] = intervals.rate((agreed < 1).astype(float), design)
        found["kappa"] = missing("every flag is the same")
        if 0 < flagged.mean() < 1:
            sums = np.column_stack([np.ones(len(flags)), agreed, flagged])
            found["kappa"] = drawn(Resampled(sums, design), _fleiss, too_few(len(flags), design))
    return found


def middle_rater(values: Floats) -> Ints:
    """For each row, a column that holds its median, which for flags is the majority. NaN is no rating.

    Where two values share the middle, the later column decides. To leave ties out would keep only the easy rows.
    """
    counts, ordered = np.count_nonzero(~np.isnan(values), axis=1)[:, None], np.sort(values, axis=1)
    low, high = (np.take_along_axis(ordered, at, 1) for at in ((counts - 1) // 2, counts // 2))
    last: Ints = values.shape[1] - 1 - np.argmax(((values == low) | (values == high))[:, ::-1], axis=1)
    return last
