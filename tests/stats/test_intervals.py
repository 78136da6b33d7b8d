"""Intervals against statsmodels, and their coverage in seeded simulations."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import judge
from judge._stats import differences, intervals
from judge._stats.intervals import Design

SCORE = "column,name=s,threshold=4"
SCORES = st.lists(st.integers(1, 5), min_size=6, max_size=40).filter(lambda scores: len(set(scores)) > 1)


def bounds(run, metric):
    row = run.figure(SCORE, metric)
    return [row["low"], row["high"]]


@given(SCORES, st.integers(1, 3))
def test_the_mean_agrees_with_statsmodels_on_equal_clusters(scores, size):
    scores = scores[: len(scores) // size * size]
    assume(np.ptp(np.reshape(scores, (-1, size)).sum(axis=1)))
    clusters = np.arange(len(scores)) // size
    fit = sm.OLS(scores, np.ones(len(scores))).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True
    )
    found = intervals.mean(np.array(scores, float), Design(clusters))
    assert [found.low, found.high] == approx(fit.conf_int()[0], abs=1e-6)


@given(st.integers(0, 30), st.integers(1, 30))
def test_the_rate_agrees_with_statsmodels(flagged, others):
    found = intervals.rate(np.array([1.0] * flagged + [0.0] * others), Design())
    assert [found.low, found.high] == approx(proportion_confint(flagged, flagged + others, method="wilson"))


@settings(max_examples=8)  # statsmodels collects garbage on every call
@given(st.lists(st.floats(0, 1), min_size=3, max_size=12))
@example([0.03])
@example([0.04, 0.01])
def test_holm_agrees_with_statsmodels(ps):
    assert differences.holm([*ps, None]) == approx([*multipletests(ps, method="holm")[1], None])


def test_repeated_images_are_clusters_unless_that_is_turned_off():
    groups = [[5, 5, 5], [1, 1, 1], [5, 5, 1], [1, 1, 5]]
    records = [{"s": s, "image": f"{i}.png"} for i, group in enumerate(groups) for s in group]
    clustered, plain = judge.run(records, SCORE), judge.run(records, SCORE, cluster="none")
    assert bounds(clustered, "mean")[1] - 3 == approx(4 * 0.215166 * 3.182446, abs=1e-5)
    assert bounds(plain, "mean")[1] - 3 == approx(4 * 0.150756 * 2.200985, abs=1e-5)
    assert "cluster=image" in clustered.signature
    assert "cluster=none" in plain.signature


@pytest.mark.parametrize(
    ("records", "value", "note"),
    [
        ([{"s": 3}], 3, "one record"),
        ([{"s": s, "image": "a.png"} for s in (1, 5)], 3, "one cluster"),
        ([{"s": "unknown"}], None, "no record has a score"),
    ],
)
@pytest.mark.parametrize("bootstrap", [False, True])
def test_too_little_gives_null_and_a_reason(records, value, note, bootstrap):
    row = judge.run(records, SCORE, bootstrap=bootstrap).figure(SCORE, "mean")
    assert (row["value"], row["low"], row["high"]) == (value, None, None)
    assert note in row["note"]


@pytest.mark.parametrize("options", [{}, {"cluster": "scene"}, {"bootstrap": True}])
def test_a_rate_of_zero_is_never_certain(options):
    low, high = bounds(judge.run([{"s": 1, "scene": i // 5} for i in range(100)], SCORE, **options), "rate")
    assert (low, high) == (0, approx(0.1682 if "cluster" in options else 0.0370, abs=1e-4))


def test_the_bootstrap_is_seeded_and_near_students_t():
    records = [{"s": i * i % 5 + 1} for i in range(200)]
    first, second = (judge.run(records, SCORE, bootstrap=True) for _ in range(2))
    assert first.summary == second.summary
    assert bounds(first, "mean") == approx(bounds(judge.run(records, SCORE), "mean"), abs=0.03)
    assert bounds(first, "mean") != bounds(judge.run(records, SCORE), "mean")


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("figure", ["mean", "rate", "macro_mean", "paired_difference"])
def test_intervals_cover_93_to_97_percent(figure, clustered):
    simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/interval_coverage.py"))
    assert 0.93 <= simulation["coverage"](simulation[figure], clustered, draws=1500) <= 0.97
