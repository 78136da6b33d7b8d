"""The figures of `agree` and `audit`, against scikit-learn, SciPy, statsmodels and ppi-python."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics

from judge._stats import agreement, correction
from judge._stats.agreement import correlation, correlations, kendall, mean_correlations
from judge._stats.intervals import Design

PLAIN = Design()


def pairs_of(first, second):
    listed = st.lists(st.tuples(first, second), min_size=4, max_size=60)
    return listed.map(lambda pairs: np.array(pairs, float).T)


def judged(seed, labelled=100, size=1000, slip=0.2, width=1):
    """Labels with a rate of 0.3, blank after the first few, and flags. A cluster's records are all alike."""
    random = np.random.RandomState(seed)
    labels = (random.rand(size) < 0.3).astype(float)
    flags = np.where(random.rand(size) < slip, 1 - labels, labels)
    labels[labelled:] = np.nan
    return labels.repeat(width), flags.repeat(width)


@given(pairs_of(st.booleans(), st.booleans()))
def test_flags_match_scikit_learn(pairs):
    labels, flags = pairs
    assume(np.ptp(labels) and flags.any())
    found = agreement.of_flags(labels, flags, PLAIN)
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert found[name].value == approx(getattr(metrics, f"{name}_score")(labels, flags))
    assert found["kappa"].value == approx(metrics.cohen_kappa_score(labels, flags), abs=1e-9)
    assert all(figure.note or figure.low < figure.high for figure in found.values())


@given(pairs_of(st.booleans(), st.integers(0, 6)))
def test_auroc_matches_scikit_learn_with_ties(pairs):
    assume(np.ptp(pairs[0]))
    assert agreement.auroc(*pairs, PLAIN).value == approx(metrics.roc_auc_score(*pairs))


@given(pairs_of(st.integers(1, 5), st.integers(1, 5)))
def test_scales_match_scikit_learn_and_scipy(pairs):
    assume(np.ptp(pairs[0]) and np.ptp(pairs[1]))
    found = agreement.of_scale(*pairs, PLAIN)
    for name, weights in (("kappa", None), ("weighted_kappa", "quadratic")):
        theirs = metrics.cohen_kappa_score(*pairs.astype(int), labels=range(1, 6), weights=weights)
        assert found[name].value == approx(theirs, abs=1e-9)
    for ranked, theirs in ((True, stats.spearmanr), (False, stats.pearsonr)):
        assert correlation(*pairs, PLAIN, ranked).value == approx(theirs(*pairs)[0], abs=1e-9)


SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
NUMBERS = st.integers(0, 3).map(lambda n: n / 3) | st.floats(-9, 9, width=16)


@given(pairs_of(NUMBERS, NUMBERS))
def test_correlations_match_scipy_with_ties_on_both_sides(pairs):
    assume(np.ptp(pairs[0]) and np.ptp(pairs[1]))
    for name, found in correlations(*pairs, PLAIN).items():
        assert found.value == approx(SCIPY[name](*pairs)[0], abs=1e-9)
        assert found.note or -1 <= found.low <= found.value <= found.high <= 1


@given(st.lists(st.tuples(st.integers(0, 2), NUMBERS, st.integers(0, 7)), min_size=1, max_size=40))
def test_correlations_within_groups_are_scipys_averaged(records):
    labels, scores, parts = np.array(records, float).T
    every = [(labels[parts == part], scores[parts == part]) for part in set(parts)]
    varied = [sides for sides in every if all(len(set(side)) > 1 for side in sides)]
    found, used, skipped = mean_correlations(labels, scores, parts.astype(int), PLAIN)
    assert (used, skipped) == (len(varied), len(every) - len(varied))
    for name, theirs in SCIPY.items():
        expected = approx(np.mean([theirs(*sides)[0] for sides in varied]), abs=1e-9) if varied else None
        assert found[name].value == expected


def test_kendalls_interval_is_as_wide_as_the_jackknifes_and_knows_clusters():
    random = np.random.RandomState(0)
    labels = random.randint(4, size=300).astype(float)
    scores = np.round(labels + 2 * random.normal(size=300))
    left_out = [stats.kendalltau(np.delete(labels, i), np.delete(scores, i))[0] for i in range(300)]
    found = kendall(labels, scores, PLAIN)
    assert found.high - found.low == approx(2 * 1.96 * np.std(left_out) * 299**0.5, rel=0.02)
    copied = kendall(labels.repeat(3), scores.repeat(3), Design(np.arange(300).repeat(3)))
    assert [copied.low, copied.high] == approx([found.low, found.high])


@given(pairs_of(st.booleans(), st.floats(0, 1, width=16)), st.booleans())
def test_the_cut_is_the_best_point_of_the_roc_curve(pairs, high):
    labels, scores = pairs
    assume(np.ptp(labels) and np.ptp(scores))
    false, true, _ = metrics.roc_curve(labels, scores if high else -scores, drop_intermediate=False)
    flags = agreement.flagged_at(scores, agreement.best_cut(labels, scores, high), high)
    assert metrics.balanced_accuracy_score(labels, flags) == approx((1 + (true - false)[1:-1].max()) / 2)


def test_cross_validation_gives_noise_no_credit():
    random, found = np.random.RandomState(0), []
    for _ in range(40):
        found.append(agreement.suggested_cut(np.arange(40.0) % 2, random.rand(40), True, PLAIN)[1].value)
    assert np.mean(found) == approx(0.5, abs=0.03)


def test_rates_and_fleiss_kappa_match_statsmodels():
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
    from statsmodels.stats.proportion import proportion_confint

    labels, flags = judged(0, 100, 100)
    recall = agreement.of_flags(labels, flags, PLAIN)["recall"]
    assert [recall.low, recall.high] == approx(
        proportion_confint(labels @ flags, labels.sum(), method="wilson")
    )
    votes = np.column_stack([labels, flags, judged(0, 100, 100, slip=0.3)[1]])
    theirs = fleiss_kappa(aggregate_raters(votes.astype(int))[0])
    assert agreement.among_raters(votes, votes, PLAIN)["kappa"].value == approx(theirs)


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(80, 400), st.sampled_from([0.2, 0.4, 0.7]), st.booleans())
def test_ppi_matches_ppi_python(seed, labelled, slip, is_rate):
    from ppi_py import ppi_mean_ci

    labels, flags = judged(seed, labelled, slip=slip)
    if not is_rate:
        labels, flags = 1 + 3 * labels, 2 * flags + np.random.RandomState(seed).rand(len(flags))
    found = correction.ppi(labels, flags, PLAIN, is_rate)
    theirs = ppi_mean_ci(labels[:labelled], flags[:labelled], flags[labelled:], alpha=0.05)
    assert [found.low, found.high] == approx(np.ravel(theirs), abs=1e-6)


@pytest.mark.parametrize("method", [lambda *given: correction.ppi(*given, True), correction.rogan_gladen])
def test_copies_within_a_cluster_add_no_certainty(method):
    single, copied = method(*judged(1), PLAIN), method(*judged(1, width=5), Design(np.arange(5000) // 5))
    assert [copied.value, copied.low, copied.high] == approx(
        [single.value, single.low, single.high], abs=0.006
    )


@pytest.mark.parametrize(
    ("labelled", "slip", "width"), [(100, 0.2, 1), (60, 0.2, 4), (20, 0.1, 1), (40, 0.02, 1)]
)
def test_ppi_covers(labelled, slip, width):
    design = Design(np.arange(1000 * width) // width if width > 1 else None)
    found = [correction.ppi(*judged(seed, labelled, 1000, slip, width), design, True) for seed in range(600)]
    assert np.mean([e.low <= 0.3 <= e.high for e in found if e.low is not None]) >= 0.93


@pytest.mark.parametrize("width", [1, 3])
def test_auroc_and_spearman_cover(width):
    random, design = np.random.RandomState(0), Design(np.arange(100 * width) // width if width > 1 else None)
    area, rho, hits = stats.norm.cdf(1 / np.sqrt(2)), 6 / np.pi * np.arcsin(np.sqrt(0.5) / 2), []
    for _ in range(1000):
        labels = (random.rand(100) < 0.3).astype(float).repeat(width)
        x, noise = random.randn(2, 100).repeat(width, axis=1)
        one, other = (
            agreement.auroc(labels, labels + x, design),
            correlation(x, x + noise, design, True),
        )
        hits.append([one.low <= area <= one.high, other.low <= rho <= other.high])
    assert np.mean(hits, axis=0) == approx([0.95, 0.95], abs=0.02)


def test_a_high_kappa_on_few_clusters_may_be_much_lower():
    """The bootstrap and the jackknife alone reach about as far down as up."""
    labels = np.arange(120.0) % 2
    flags = np.where(np.arange(120) % 12 == 0, 1 - labels, labels)
    flags[:4] = 1 - labels[:4]
    kappa = agreement.of_flags(labels, flags, Design(np.arange(120) // 6))["kappa"]
    assert kappa.value - kappa.low > 1.2 * (kappa.high - kappa.value)
