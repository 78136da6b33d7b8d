"""Orders systems by a figure, and gives each rank an interval from a bootstrap over questions.

A *unit* is what the bootstrap draws: a question with all its records, or a cluster of questions.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from judge._core import Estimate
from judge._stats import Floats, Ints, intervals
from judge._stats.intervals import RESAMPLES, Z, steady

FEWEST = 6
"""The units that a system needs to be told from another. With fewer, equals sweep more than once in twenty."""
_BATCH = 50
FEW = f"fewer than {FEWEST} independent questions cannot tell a system from the others"


@dataclass(frozen=True)
class Standing:
    """One system's figure and rank. Rank 1 is the first."""

    estimate: Estimate
    n: int
    """The records behind the figure."""
    rank: int | None = None
    rank_low: int | None = None
    rank_high: int | None = None


def resampled_sums(units: Ints, cells: Ints, amounts: Floats, width: int) -> Iterator[Floats]:
    """Seeded bootstrap draws of some sums, in batches with a row for each draw.

    Args:
        units: The unit of each amount.
        cells: Which sum each amount adds to.
        amounts: What is summed.
        width: How many sums there are.
    """
    random = np.random.RandomState(0)  # the legacy generator's stream never changes
    units, count = intervals.bundled(np.unique(units, return_inverse=True)[1], random)
    totals = sparse.csr_array((amounts, (cells, units)), shape=(width, count))
    for _ in range(RESAMPLES // _BATCH):
        picks = random.randint(count, size=(_BATCH, count), dtype=np.int32)
        times = np.bincount((picks * _BATCH + np.arange(_BATCH)[:, None]).ravel(), minlength=count * _BATCH)
        yield (totals @ times.reshape(count, _BATCH)).T


def _quantiles(draws: Floats, shares: Sequence[float]) -> Any:
    """Down each column, without the draws that have no figure. NaN where none has."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return (np.nanquantile if np.isnan(draws).any() else np.quantile)(np.sort(draws.T), shares, axis=-1)


def percentile_estimate(value: float, draws: Floats) -> Estimate:
    """A figure with the middle 95% of its draws."""
    low, high = _quantiles(draws, [0.025, 0.975])
    return Estimate(value, steady(low), steady(high))


def _leads(gaps: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Bounds on one system's lead over each of the others, which all hold at once 95% of the time.

    Each percentile interval is stretched by one factor, until 95% of the draws lie within all of them.

    Args:
        gaps: The leads, with a row for each draw.
        units: For each lead, the units behind it. Few of them widen it as Student's t would.
    """
    low, middle, high = _quantiles(gaps, [0.025, 0.5, 0.975])
    reach = np.where(gaps > middle, high - middle, middle - low)
    measured = (reach > 1e-9 * (np.abs(middle) + high - low)) & ~np.isnan(gaps)
    strayed = np.divide(np.abs(gaps - middle), reach, out=np.zeros_like(gaps), where=measured)
    stretch = max(1.0, float(np.quantile(strayed.max(axis=1), 0.95)))
    factors = stretch * np.array([intervals.t_critical(n - 1) / Z * math.sqrt(n / (n - 1)) for n in units])
    return middle - factors * (middle - low), middle + factors * (high - middle)


def placed(standings: Sequence[Standing], draws: Floats, units: Ints, sign: int = 1) -> list[Standing]:
    """The standings with their ranks. Equal figures share a rank, and a system without a figure has none.

    A rank's interval leaves out only the places of systems that are surely ahead or surely behind. The
    percentiles of the drawn ranks would be simpler, but miss the true rank too often among close systems.

    Args:
        standings: One for each system.
        draws: The figures in each bootstrap draw, with a column for each system.
        units: How many units each system's figure rests on.
        sign: 1 if the highest figure is first, and -1 if the lowest is.
    """
    figures = [standing.estimate.value for standing in standings]
    values = sign * np.array([math.nan if figure is None else steady(figure) for figure in figures])
    ranked = ~np.isnan(values)
    solid = np.flatnonzero(ranked & (units >= FEWEST))
    found = list(standings)
    for system in map(int, np.flatnonzero(ranked)):
        standing, ahead, behind = standings[system], 0, 0
        others = solid[solid != system]
        if units[system] < FEWEST:
            standing = replace(standing, estimate=replace(standing.estimate, note=FEW))
        elif len(others):
            gaps = sign * (draws[:, [system]] - draws[:, others])
            least, most = _leads(gaps, np.minimum(units[system], units[others]))
            ahead = int(np.count_nonzero((most < 0) & (values[others] > values[system])))
            behind = int(np.count_nonzero((least > 0) & (values[others] < values[system])))
        rank = 1 + int(np.count_nonzero(values > values[system]))
        found[system] = replace(standing, rank=rank, rank_low=1 + ahead, rank_high=int(ranked.sum()) - behind)
    return found


def summed_draws(
    numbers: Floats,
    formula: Callable[..., Any] | None,
    systems: Ints,
    units: Ints,
    parts: list[Any],
    count: int,
) -> Floats:
    """Every system's figure in each draw of the units, and NaN where it has none.

    `parts` holds a mask of the records for each part of a sum, or one mask for a figure that is no sum.
    """
    used = np.flatnonzero(np.any(parts, axis=0))
    if not len(used):
        return np.full((RESAMPLES, count), np.nan)
    amounts = np.column_stack([numbers[used], np.ones(len(used))])
    width, size = amounts.shape[1], count * len(parts)
    cells = (systems * len(parts) + np.argmax(parts, axis=0))[used, None] + size * np.arange(width)
    batches = resampled_sums(units[used].repeat(width), cells.ravel(), amounts.ravel(), size * width)
    *sums, sizes = np.hsplit(np.vstack(list(batches)), width)
    with np.errstate(all="ignore"):
        figures = formula(*sums) if formula else sums[0] / sizes
    figures = np.where((sizes > 0) & np.isfinite(figures), figures, np.nan)
    summed: Floats = figures.reshape(RESAMPLES, count, len(parts)).sum(axis=2)
    return summed
