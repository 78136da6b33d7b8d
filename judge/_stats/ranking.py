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
from scipy.sparse.csgraph import connected_components

from judge._core import Estimate, Metric
from judge._stats import intervals
from judge._stats.formula import formula_of
from judge._stats.intervals import RESAMPLES, Design, Z, steady
from judge._stats.sample import sample, usable
from judge._stats.summary import figure_of
from judge._stats.table import Columns, Floats, Ints

FEWEST = 6
"""The units that a system needs to be told from another. With fewer, equals sweep more than once in twenty."""
_BATCH = 50
FEW = f"fewer than {FEWEST} independent questions cannot tell a system from the others"
NO_SHARED = "no question has a score for every system"
UNDEFINED = "the metric has no value on these questions"


@dataclass(frozen=True)
class Standing:
    """One system's figure and rank. Rank 1 is the first."""

    estimate: Estimate
    n: int
    """The records behind the figure."""
    rank: int | None = None
    rank_low: int | None = None
    rank_high: int | None = None


def linked(first: Ints, second: Ints, size: int) -> Ints:
    """For each of `size` things, the number of its set, where `first[i]` and `second[i]` share a set."""
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    sets: Ints = connected_components(links, directed=False)[1]
    return sets


def units_of(questions: Ints, clusters: Ints | None) -> Ints:
    """Each record's unit. Records that share a question or a cluster, each numbered from 0, are drawn together."""
    if clusters is None:
        return questions
    count = int(questions.max()) + 1
    return linked(questions, count + clusters, count + int(clusters.max()) + 1)[questions]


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
        return (np.nanquantile if np.isnan(draws).any() else np.quantile)(draws, shares, axis=0)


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


def shared(keys: Ints, systems: Ints, among: Any) -> Any:
    """Which of the records `among` have a key that every system among them has. No system has a key twice."""
    _, codes = np.unique(keys, return_inverse=True)
    return among & (np.bincount(codes, among)[codes] == len(np.unique(systems[among])))


def from_scores(
    columns: Columns, metric: Metric, rows: Ints, systems: Ints, keys: Ints, units: Ints
) -> list[Standing]:
    """Each system's standing, on the questions that all have a score for. One with no score at all is unranked.

    Args:
        columns: The measure's scores.
        metric: What orders the systems.
        rows: The records to use. The next three have an item for each.
        systems: Each record's system, numbered from 0.
        keys: What matches a record with those of the other systems.
        units: What the bootstrap draws.
    """
    count, measure = int(systems.max()) + 1, columns.measure
    formula = formula_of(metric) if metric.formula else None
    scored = np.zeros(len(rows), bool)
    for system in range(count):
        scored[systems == system] = usable(columns, metric, rows[systems == system])
    kept = shared(keys, systems, scored)
    if metric.within:  # a set's records share its outcome; one without a set stays alone
        sets = columns.keys(metric.within, rows)
        sets = np.where(sets < 0, -1 - np.arange(len(rows)), sets)
        units = units_of(units, np.unique(sets, return_inverse=True)[1])
    numbers = np.full((len(rows), len(metric.numbers)), np.nan)
    for system in np.unique(systems[kept]):
        own = kept & (systems == system)
        numbers[own], _ = sample(columns, metric, rows[own])
    used = ~np.isnan(numbers).any(axis=1)  # an unflagged record has a score, and no severity
    parts = columns.keys((metric.sum_over,), rows) if metric.sum_over else np.zeros(len(rows), int)
    within = [used & (parts == part) for part in np.unique(parts[used])] or [used]
    draws = _summed_draws(numbers, formula, systems, units, within, count)
    standings, support = [], np.zeros(count, int)
    for system in range(count):
        own = systems == system
        mine, size = numbers[own & used], int(np.count_nonzero(own & kept))
        design = Design(units).where(own & used)
        if not len(mine):
            why = UNDEFINED if size else NO_SHARED if scored[own].any() else intervals.NO_RECORDS
            estimate = Estimate(None, note=why)
        elif formula:
            value = figure_of(metric, *sample(columns, metric, rows[own & kept]))
            estimate = _corpus_estimate(value, draws[:, system], design, mine)
        elif metric.kind == "rate":
            estimate = intervals.rate(mine[:, 0], design)
        else:
            estimate = intervals.mean(mine[:, 0], design, measure.scale_of(metric))
        standings.append(Standing(estimate, size))
        support[system] = design.units(len(mine))[0]
    return placed(standings, draws, support, -1 if measure.better_of(metric) == "lower" else 1)


def _corpus_estimate(value: float | None, draws: Floats, design: Design, numbers: Floats) -> Estimate:
    if value is None or not math.isfinite(value):
        return Estimate(None, note=UNDEFINED)
    if note := design.lonely(len(numbers)):
        return Estimate(value, note=note)
    return percentile_estimate(value, draws)


def _summed_draws(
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
