"""Unequal clusters and few pairs: coverage, the exact test, and no interval without width."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest, permutation_test

from judge._core import MEAN
from judge._stats import differences, intervals
from judge._stats.intervals import Design, Resampled

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/cluster_coverage.py"))
SEEDED = settings(derandomize=True, max_examples=25, deadline=None)
PAIRS = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=2, max_size=9)


def compared(pairs, bootstrap, scale=None):
    ours, theirs = np.array(pairs, float).T[:, :, None]
    return differences.paired(MEAN, ours, theirs, Design(), bootstrap, scale)


@SEEDED
@given(st.integers(0, 999), st.integers(1, 3))
def test_the_correction_is_that_of_the_matrix_formula(seed, parts):
    random = np.random.default_rng(seed)
    clusters, means = np.r_[np.arange(30) % 5, random.integers(2, size=20)], np.arange(50) % parts
    model = np.eye(parts)[means]
    weights, residual = model @ (1 / model.sum(axis=0)), np.eye(50) - model @ np.linalg.pinv(model)
    rows, factors = [], np.zeros(50)
    for own in (clusters == cluster for cluster in range(5)):
        values, vectors = np.linalg.eigh(residual[np.ix_(own, own)])
        adjusted = vectors @ (vectors.T @ weights[own] / np.sqrt(values))
        factors[own] = adjusted / weights[own]
        rows.append(adjusted @ residual[own])
    form, squares = np.array(rows) @ np.array(rows).T, np.bincount(clusters, weights) ** 2
    independent, shared = (form**2).sum() / np.trace(form) ** 2, (squares**2).sum() / squares.sum() ** 2
    found, df = intervals.leverage_factors(clusters, means)
    assert found == approx(factors)
    assert 1 / df == approx(0.8 * independent + 0.2 * max(independent, shared))


@pytest.mark.parametrize("shape", SIMULATION["SIZES"])
@pytest.mark.parametrize("figure", ["mean", "rate", "difference_of_rates"])
def test_intervals_cover(figure, shape):
    """The limits allow for the noise of few draws. The benchmark holds the figures to 93 to 97%."""
    assert (
        0.915 <= SIMULATION["coverage"](SIMULATION[figure], shape, 400) <= (0.98 if shape == "equal" else 1)
    )


def test_the_bootstrap_is_no_narrower_than_t_with_a_giant_cluster():
    design = Design(np.r_[np.zeros(50, int), np.arange(1, 51)])
    values = SIMULATION["latent"](np.random.default_rng(0), design)
    drawn = Resampled(np.column_stack([values, np.ones(100)]), design).estimate(np.divide)
    plain = intervals.mean(values, design)
    assert (drawn.low, drawn.high) == approx((plain.low, plain.high))


@SEEDED
@given(PAIRS, st.booleans())
def test_p_is_no_smaller_than_the_exact_tests(pairs, bootstrap):
    gaps = np.subtract(*np.array(pairs, float).T)
    exact = permutation_test((gaps,), np.mean, permutation_type="samples").pvalue
    assert compared(pairs, bootstrap).p >= exact - 1e-9


def test_flags_get_mcnemars_exact_p():
    found = compared([(1, 0)] * 20 + [(0, 1)] * 9 + [(0, 0)] * 300, False)
    assert found.p == approx(binomtest(9, 29).pvalue)
    assert (found.low > 0, found.note) == (True, differences.TOO_FEW)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("scale", [None, (1, 5)])
@pytest.mark.parametrize(("pair", "p"), [((3, 3), 1), ((5, 1), 0.25)])
def test_three_equal_differences_prove_nothing(pair, p, scale, bootstrap):
    found = compared([pair] * 3, bootstrap, scale)
    assert found.p == approx(p)
    assert found.low < 0 < found.high if scale else (found.low, found.note) == (None, intervals.NO_SPREAD)


def test_figures_without_spread_have_no_interval():
    assert intervals.mean(np.full(9, 0.1), Design()).note == intervals.NO_SPREAD
    assert intervals.mean(np.tile([1.0, 5.0], 4), Design(np.arange(8) // 2)).low is None
    assert Resampled(np.ones((50, 2)), Design()).estimate(np.divide).note == intervals.NO_SPREAD
