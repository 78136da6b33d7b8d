"""The figures of `rank`, against statsmodels and scikit-learn, and in small simulations."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from judge._core import Estimate
from judge._stats import intervals, ranking
from judge._stats.ranking import CENTRE, POINTS


def games(seed, truth, size):
    random, count = np.random.RandomState(seed), len(truth)
    first = random.randint(count, size=size)
    second = (first + random.randint(1, count, size)) % count
    return first, second, (random.rand(size) < expit(truth[first] - truth[second])).astype(float)


def contrasts(first, second, count):
    """A column for each system but the first, whose strength is held at 0."""
    return (np.eye(count)[first] - np.eye(count)[second])[:, 1:]


def elo(coefficients):
    strengths = np.append(0, coefficients)
    return CENTRE + POINTS * (strengths - strengths.mean())


def test_the_fit_is_a_logistic_regression_with_the_made_up_ties():
    first, second, outcomes = games(0, np.array([0, 0.5, 1, -1, 9]), 200)
    outcomes[:20], outcomes[20:40] = 0.5, 0.8
    one, other = np.triu_indices(5, 1)
    sides = np.vstack([contrasts(first, second, 5), contrasts(one, other, 5)])
    ties = np.full(10, 1 / 8)  # one tie for each system, shared among four opponents
    weights = np.concatenate([outcomes, ties, 1 - outcomes, ties])
    fit = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-12, solver="newton-cholesky")
    fit.fit(np.vstack([sides, sides]), np.repeat([1, 0], len(sides)), sample_weight=weights)
    found = ranking.from_pairs(first, second, outcomes, np.arange(200), 5)
    assert [standing.estimate.value for standing in found] == approx(elo(fit.coef_[0]), abs=1e-3)


@pytest.mark.parametrize("copies", [1, 3])
def test_strengths_and_intervals_match_statsmodels_and_copies_of_a_question_add_nothing(copies):
    first, second, outcomes = games(1, np.array([0, 0.4, 0.8, -0.5]), 5000)
    fit = sm.Logit(outcomes, contrasts(first, second, 4)).fit(disp=False)
    centred = POINTS * (np.eye(4) - 1 / 4)[:, 1:]
    errors = np.sqrt(np.diag(centred @ fit.cov_params() @ centred.T))
    copied = (np.tile(side, copies) for side in (first, second, outcomes, np.arange(5000)))
    found = [standing.estimate for standing in ranking.from_pairs(*copied, 4)]
    assert [estimate.value for estimate in found] == approx(elo(fit.params), abs=0.2)
    assert [estimate.high - estimate.low for estimate in found] == approx(2 * 1.96 * errors, rel=0.1)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from([1, 7, 900])), min_size=1, max_size=6)
)
def test_any_chain_of_sweeps_has_finite_strengths_and_ranks_within_their_intervals(links):
    outcomes, sizes = np.array(links).T
    first = np.arange(len(links)).repeat(sizes.astype(int))
    found = ranking.from_pairs(first, first + 1, outcomes[first], np.arange(len(first)), len(links) + 1)
    values = np.array([standing.estimate.value for standing in found])
    odds = (outcomes * sizes + 0.5) / ((1 - outcomes) * sizes + 0.5)
    if len(links) < 3:  # every link then has one whole tie
        assert -np.diff(values) == approx(POINTS * np.log(odds), abs=1e-3)
    assert np.sign(-np.diff(values)).tolist() == np.sign(outcomes - 0.5).tolist()
    for standing in found:
        assert 1 <= standing.rank_low <= standing.rank <= standing.rank_high <= len(found)
        assert (
            standing.estimate.low is None
            or np.isfinite([standing.estimate.low, standing.estimate.high]).all()
        )


def test_two_unbeaten_systems_are_not_told_apart_by_how_often_they_played():
    first = np.repeat([0, 1], [200, 12])
    units = np.concatenate([np.arange(200), np.arange(12)])
    found = ranking.from_pairs(first, np.full(212, 2), np.ones(212), units, 3)
    assert [(standing.rank_low, standing.rank_high) for standing in found] == [(1, 2), (1, 2), (3, 3)]


def test_the_first_of_many_equal_systems_keeps_its_place_in_its_interval():
    random, held = np.random.RandomState(0), []
    for _ in range(100):
        values = random.normal(size=6)
        standings = [ranking.Standing(Estimate(value), 1000) for value in values]
        found = ranking.placed(standings, values + random.normal(size=(500, 6)), np.full(6, 1000))
        held += [standing.rank_low == 1 for standing in found]
    assert 0.94 < np.mean(held) < 1


def test_questions_that_share_a_cluster_are_one_unit():
    questions = np.array([0, 0, 1, 1, 2, 2])
    assert intervals.units_of(questions, np.array([0, 0, 0, 0, 1, 1])).tolist() == [0, 0, 0, 0, 1, 1]
    assert intervals.units_of(questions, np.array([0, 1, 2, 3, 4, 4])).tolist() == questions.tolist()
