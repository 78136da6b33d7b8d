"""What people would find on all records, from the judge's scores on all and labels on a random few.

`labels` is NaN where a record has none.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._stats import Floats, agreement, intervals
from judge._stats.agreement import FEWEST, RARE
from judge._stats.intervals import Design, Z, steady

_LARGE = 30
"""Labelled records, or clusters, that the plain normal interval needs."""


def _units(design: Design, among: Any) -> int:
    return int(design.where(among).units(int(among.sum()))[0])


def plain(values: Floats, design: Design, is_rate: bool) -> Estimate:
    """The figure from one source alone, where it is not NaN."""
    known = ~np.isnan(values)
    if not known.any():
        return agreement.missing(intervals.NO_RECORDS)
    if is_rate:
        return intervals.rate(values[known], design.where(known))
    return intervals.mean(values[known], design.where(known))


def _instead(labels: Floats, design: Design, is_rate: bool) -> Estimate | None:
    """What stands in for a correction that cannot be made, or is not needed."""
    known = ~np.isnan(labels)
    if not np.ptp(labels[known]):
        return agreement.missing(agreement.ONE_CLASS)
    if known.all():
        alone = plain(labels, design, is_rate)
        return replace(
            alone, note=alone.note or "every scored record has a label, so this is the labels' own"
        )
    if _units(design, known) < FEWEST:
        unit = "records" if design.clusters is None else "clusters"
        return agreement.missing(f"it needs labels on {FEWEST} or more {unit}")
    if _units(design, ~known) < 2:
        return replace(
            plain(labels, design, is_rate), note="too little is unlabelled, so this is the labels' own"
        )
    return None


def _clipped(value: float, middle: float, half: float, is_rate: bool, note: str | None = None) -> Estimate:
    ends = np.array([value, middle - half, middle + half])
    value, low, high = (steady(end) for end in (ends.clip(0, 1) if is_rate else ends))
    if low == high:
        return agreement.missing(
            "the labels do not fit the judge's scores on the rest; are they a random sample?"
        )
    return Estimate(value, low, high, note)


def ppi(labels: Floats, judged: Floats, design: Design, is_rate: bool) -> Estimate:
    """PPI++. `judged` is on the labels' scale, and rises with them."""
    if instead := _instead(labels, design, is_rate):
        return instead
    known = ~np.isnan(labels)
    y, f, g = labels[known], judged[known], judged[~known]
    weight = 0.0
    if np.ptp(judged):
        covariance = np.mean((y - y.mean()) * (f - f.mean()))
        weight = float(np.clip(covariance / ((1 + len(f) / len(g)) * judged.var(ddof=1)), 0, 1))
    rest = y - weight * f
    value = weight * g.mean() + rest.mean()
    shares = np.empty(len(labels))
    shares[known], shares[~known] = (rest - rest.mean()) / len(f), weight * (g - g.mean()) / len(g)
    units = _units(design, known)
    if design.clusters is None:
        error, df, critical = math.sqrt(math.fsum(shares**2)), units - 1.0, Z
    else:
        error = intervals.standard_error(shares, Design(design.clusters, known.astype(np.int32)))[0]
        sides = (known, ~known) if weight else (known,)
        df = min(intervals.standard_error(shares[side], design.where(side))[1] for side in sides)
        critical = intervals.t_critical(df)
    rarest = min([np.count_nonzero(y != f), *([y.sum(), (1 - y).sum()] if is_rate else [])])
    if units >= _LARGE and rarest >= RARE:
        return _clipped(value, value, critical * error, is_rate)
    # A few labels may well miss the judge's errors, so the variance allows for one more of each kind.
    unseen = (1 + weight**2) * (np.ptp(y) / units) ** 2
    half = intervals.t_critical(df) * math.sqrt(error**2 + unseen)
    return _clipped(
        value, value, half, is_rate, "the interval is widened, since labels or errors seen are few"
    )


def _effective(hits: Floats, among: Any, design: Design) -> tuple[float, float]:
    """A share, and the number of independent records that it is worth."""
    values, within = hits[among], design.where(among)
    rate, shares = intervals.centre(values, within)
    if within.clusters is None:
        return rate, len(values)
    if within.lonely(len(values)) or rate in (0, 1):
        return rate, intervals.effective_size(len(values), within)
    error, df = intervals.standard_error(shares, within)
    size = min(len(values), rate * (1 - rate) / error**2) if error else len(values)
    return rate, size * (Z / intervals.t_critical(df)) ** 2  # the formula has z where t is due


def rogan_gladen(labels: Floats, flags: Floats, design: Design) -> Estimate:
    """The unlabelled records' flagged share, with the judge's sensitivity and specificity taken out."""
    if instead := _instead(labels, design, True):
        return instead
    # p is the flagged share, q0 the specificity and q1 the sensitivity. A name with `_` has made-up counts added.
    p, n = _effective(flags, np.isnan(labels), design)
    q0, m0 = _effective(1 - flags, labels == 0, design)
    q1, m1 = _effective(flags, labels == 1, design)
    p_, n_ = (n * p + Z**2 / 2) / (n + Z**2), n + Z**2
    q0_, q1_ = (m0 * q0 + 1) / (m0 + 2), (m1 * q1 + 1) / (m1 + 2)
    if min(q0 + q1, q0_ + q1_) <= 1 + 1e-12:
        return agreement.missing("on these labels the judge is no better than chance")
    middle = (p_ + q0_ - 1) / (q0_ + q1_ - 1)
    v0, v1 = q0_ * (1 - q0_) / (m0 + 2), q1_ * (1 - q1_) / (m1 + 2)
    shift = 2 * Z**2 * (middle * v1 - (1 - middle) * v0)
    error = math.sqrt(p_ * (1 - p_) / n_ + (1 - middle) ** 2 * v0 + middle**2 * v1) / (q0_ + q1_ - 1)
    return _clipped((p + q0 - 1) / (q0 + q1 - 1), middle + shift, Z * error, True)


def with_picked(rest: Estimate, picked: Floats, size: int) -> Estimate:
    """The rate of all `size` records, from that of the others. A picked record counts for itself alone.

    The interval keeps its width, since it is for the population behind the picked records too.
    """
    if rest.value is None:
        return rest
    shift = (float(picked.mean()) - rest.value) * len(picked) / size
    value, low, high = (
        None if end is None else steady(min(1, max(0, end + shift)))
        for end in (rest.value, rest.low, rest.high)
    )
    return Estimate(value, low, high, rest.note)


def looks_picked(labels: Floats, judged: Floats, design: Design) -> bool:
    """Whether the judge scores the labelled records too differently from the rest for a random sample."""
    known = ~np.isnan(labels)
    if not known.any() or known.all() or min(_units(design, known), _units(design, ~known)) < FEWEST:
        return False
    weights = np.where(known, 1 / np.count_nonzero(known), -1 / np.count_nonzero(~known))
    centred = judged - judged.mean()
    error = max(
        intervals.standard_error(weights * centred, design)[0], judged.std() * math.sqrt((weights**2).sum())
    )
    return bool(np.ptp(judged) and abs(weights @ centred) > 3.3 * error)
