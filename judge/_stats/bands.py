"""Which of a cheap scorer's values a cascade should pass on to the costly one."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from judge._stats import Floats, Ints

Band = tuple[float, float]
_FOLDS = 5


def best_band(values: Floats, gains: Floats, threshold: float, share: float) -> Band | None:
    """The band that gains most, of the widest ones that reach the threshold and hold no more than this share.

    Args:
        values: The cheap scorer's.
        gains: For each record, 1 if only the costly scorer is right, -1 if only the cheap one is, and else 0.
        threshold: Where the cheap scorer's flag changes.
        share: The most of the records that may lie in the band.

    Returns:
        Its lowest and highest value; None if no band is small enough.
    """
    distinct, places = np.unique(values, return_inverse=True)
    counts, gained = (np.append(0, np.cumsum(np.bincount(places, weights))) for weights in (None, gains))
    starts = np.arange(len(distinct))
    ends = np.searchsorted(counts, counts[:-1] + share * len(values) + 1e-9, side="right") - 1
    below, above = (np.searchsorted(distinct, threshold, side=side) for side in ("left", "right"))
    is_widest = np.append(True, ends[1:] > ends[:-1])
    fits = (ends > starts) & (starts <= above) & (ends >= below) & is_widest
    if not fits.any():
        return None
    starts, ends = starts[fits], ends[fits]
    off_centre = np.abs(counts[starts] + counts[ends] - counts[below] - counts[above])
    best = np.lexsort((off_centre, gained[starts] - gained[ends]))[0]
    return float(distinct[starts[best]]), float(distinct[ends[best] - 1])


def inside(values: Floats, band: Band | None) -> NDArray[np.bool_]:
    if band is None:
        return np.zeros(len(values), bool)
    return (band[0] <= values) & (values <= band[1])


def cross_validated(
    values: Floats, gains: Floats, threshold: float, share: float, clusters: Ints | None
) -> NDArray[np.bool_]:
    """Whether each record is passed on, by a band that was chosen without it or its cluster."""
    units = np.arange(len(values)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(int(units.max()) + 1)[units] % _FOLDS
    passed = np.zeros(len(values), bool)
    for fold in range(_FOLDS):
        held = folds == fold
        if not held.all():
            passed[held] = inside(values[held], best_band(values[~held], gains[~held], threshold, share))
    return passed
