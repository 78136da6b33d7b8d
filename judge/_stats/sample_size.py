"""From a pilot, how many records an interval of some width needs, or a test that is to find some difference.

Each function supposes that further records are like the pilot's, and come in clusters of the same sizes.
"""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np

from judge._stats import Floats, intervals
from judge._stats.intervals import Design, Z

POWER = 0.8
_MOST = 10**12


def _cluster_effect(values: Floats, design: Design) -> float:
    """How many of these records are worth one independent record."""
    if design.clusters is None:
        return 1.0
    if not np.ptp(values):
        return len(values) / intervals.effective_size(len(values), design)
    error = intervals.standard_error(intervals.centre(values, design)[1], design)[0]
    return max(1.0, error**2 * len(values) / float(values.var(ddof=1)))


def _records(independent: float, values: Floats, design: Design, z: float = Z) -> int:
    """So many independent records, in the pilot's clusters. Student's t costs about z²/2 clusters more."""
    each = len(values) / int(design.units(len(values))[0])
    return math.ceil(independent * _cluster_effect(values, design) + each * z * z / 2)


def _share(hits: Floats) -> float:
    """A pilot may well miss what is rare, so one more of each kind is allowed for."""
    return float(hits.sum() + 1) / (len(hits) + 2)


def for_width(values: Floats, design: Design, width: float, is_rate: bool) -> int:
    """For an interval of the mean or the rate whose ends are `width` apart."""
    if not is_rate:
        return _records(float(values.var(ddof=1)) * (2 * Z / width) ** 2, values, design)
    rate = _share(values)
    enough = bisect_left(range(_MOST), True, 1, key=lambda n: np.ptp(intervals.wilson(rate, n)) <= width)
    return _records(enough, values, design)


def for_difference(
    ours: Floats, theirs: Floats | None, design: Design, difference: float, is_rate: bool, tests: int = 1
) -> int:
    """The records on each side with which a true difference of that size gives p < 0.05, with the chance `POWER`.

    Args:
        ours: One side's values.
        theirs: The other's on the same records; None for a side that is like ours and independent of it.
        design: The records' clusters.
        difference: What is to be found.
        is_rate: Whether the values are flags. The formula is then Connor's, with a correction for the exact test.
        tests: How many tests p is adjusted for.
    """
    from scipy.special import ndtri

    z, z_power = float(ndtri(1 - 0.025 / tests)), float(ndtri(POWER))
    gaps = ours if theirs is None else ours - theirs
    if not is_rate:
        variance = float(gaps.var(ddof=1)) * (2 if theirs is None else 1)
        return _records(variance * ((z + z_power) / difference) ** 2, gaps, design, z)
    differing = _share(np.abs(gaps))
    if theirs is None:  # the other rate is taken to lie towards a half, where it is least certain
        rate = min(differing, 1 - differing)
        other = min(1.0, rate + difference)
        differing = rate * (1 - other) + other * (1 - rate)
    differing = max(differing, difference)
    spread = z * math.sqrt(differing) + z_power * math.sqrt(differing - difference**2)
    return _records((spread / difference) ** 2 + 1 / difference, gaps, design, z)


def labels_for_corrected(labels: Floats, judged: Floats, design: Design, width: float) -> int | None:
    """For PPI++ on these records. None if labels on all of them would not do. `labels` is NaN for no label."""
    known = ~np.isnan(labels)
    y, f, within = labels[known], judged[known], design.where(known)
    weight = float(np.clip(np.cov(y, f)[0, 1] / f.var(ddof=1), 0, 1)) if np.ptp(f) else 0.0
    rest = y - weight * f
    unexplained = (float(rest.var(ddof=1)) + float(np.ptp(y)) ** 2 / len(y)) * _cluster_effect(rest, within)
    floor = weight**2 * float(judged.var()) * _cluster_effect(judged, design) / len(judged)
    room = (width / (2 * Z)) ** 2 - floor
    return math.ceil(unexplained / room) if room * len(judged) >= unexplained else None
