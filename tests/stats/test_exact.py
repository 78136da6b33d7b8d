"""No p is smaller than the exact test's, whether the records are paired, unpaired or partly both."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy.stats import fisher_exact, permutation_test

import judge
from judge._stats import exact


def gap(ours, theirs):
    return np.mean(ours) - np.mean(theirs)


def curve(first, last, shift=0):
    records = [
        {"id": i + shift * level, "level": level, "s": s}
        for level, scores in enumerate((first, last))
        for i, s in enumerate(scores)
        if s is not None
    ]
    return judge.report(judge.run(records, "column,name=s", by="level")).details["levels"][0]


def test_a_paired_curve_has_the_p_of_the_exact_test():
    first, last = [1, 1, 1, 1, 1, 1, 4, 1], [4, 4, 5, 4, 4, 3, 1, 4]
    swapped = permutation_test((last, first), gap, permutation_type="samples", n_resamples=np.inf)
    assert curve(first, last)["p"] == approx(swapped.pvalue)


def test_so_has_one_whose_levels_share_no_record():
    first, last = [1, 2, 1, 3, 2], [4, 5, 3, 4, 5]
    assert curve(first, last, shift=100)["p"] == approx(permutation_test((last, first), gap).pvalue)


def test_and_one_that_lacks_a_record():
    first, last = [1, 1, 2, 1, 3, 1], [4, 5, 4, 4, 2, None]
    gaps = []
    for swaps in itertools.product((0, 1), repeat=5):
        pairs = [(b, a) if swap else (a, b) for a, b, swap in zip(first, last, swaps, strict=False)]
        gaps.append(abs(gap([b for _, b in pairs], [*(a for a, _ in pairs), first[5]])))
    assert curve(first, last)["p"] == approx(np.mean(np.array(gaps) >= gaps[0] - 1e-12))


@pytest.mark.parametrize(("ours", "theirs", "size"), [(0, 5, 200), (30, 52, 900), (3, 3, 10)])
def test_unpaired_flags_get_fishers_test(ours, theirs, size):
    flags = [1.0 * (np.arange(size) < count) for count in (ours, theirs)]
    units = np.array([np.concatenate(flags), np.ones(2 * size)])
    is_ours = np.arange(2 * size) < size
    expected = fisher_exact([[ours, size - ours], [theirs, size - theirs]]).pvalue
    assert exact.of_sides(units * is_ours, units * ~is_ours) == approx(expected)
