"""A share with one influence taken out by a logistic fit, as in AlpacaEval's length-controlled win rate."""

import numpy as np

from judge._stats import Floats

_RIDGE = 1e-6
"""Keeps the weights finite where every share is 0 or 1."""


def _logistic(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def controlled(shares: Floats, gaps: Floats, difficulty: Floats, weight: Floats, *anchors: Floats) -> Floats:
    """A value for each record, whose mean is the share that the fit predicts at a gap of 0.

    They are the jackknife's pseudo-values: the fit is made again without each record, by a Newton step from the
    whole fit. So whatever is done with a mean, its interval and a paired difference too, holds the fit's error.

    Args:
        shares: From 0 to 1.
        gaps: What is controlled for.
        difficulty: A number for each record's question.
        weight: That of each of a record's anchors.
        anchors: A share and a standardised gap for each, in turn. An anchor has no constant term.
    """
    count = len(shares)
    if not gaps.any():
        return shares
    if count < 4 or not np.ptp(gaps):
        return np.full(count, np.nan)
    ones = np.ones(count)
    rows = [(gaps / gaps.std(ddof=1), ones), *((gap, 0 * ones) for gap in anchors[1::2])]
    features = np.stack([np.column_stack([np.tanh(gap), difficulty, own]) for gap, own in rows], axis=1)
    targets = np.column_stack([shares, *anchors[::2]])
    weights = np.column_stack([ones, *[weight] * (len(rows) - 1)])

    fit, ridge = np.zeros(3), _RIDGE * np.eye(3)
    for _ in range(100):
        chances = _logistic(features @ fit)
        slopes = np.einsum("nr,nrf->nf", weights * (chances - targets), features)
        curves = np.einsum("nr,nrf,nrg->nfg", weights * chances * (1 - chances), features, features)
        step = np.linalg.solve(curves.sum(axis=0) + ridge, slopes.sum(axis=0) + _RIDGE * fit)
        fit -= step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break

    at_zero = np.column_stack([0 * ones, difficulty, ones])
    predicted = _logistic(at_zero @ fit)
    moves = np.linalg.solve(curves.sum(axis=0) + ridge - curves, slopes[..., None])[..., 0]
    pulls = -moves @ ((predicted * (1 - predicted)) @ at_zero)
    values: Floats = predicted + pulls - pulls.mean()
    return values
