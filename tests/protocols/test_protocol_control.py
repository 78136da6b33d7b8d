"""A figure that a logistic fit controls for length, against a plain fit that is made again for each resample."""

import math
import random

import numpy as np
import pytest
from imitations import compared, put, rows_of, said
from pytest import approx

COUNT = 200


def logistic(logit):
    return 1 / (1 + np.exp(-logit))


def world(seed, skill, wordy):
    """Each instruction's difficulty, the gap in length and the chance of a win. The judge likes long answers."""
    difficulty, rng = np.random.default_rng(0).normal(size=COUNT), np.random.default_rng(seed)
    gaps = rng.normal(-wordy, 200, COUNT).round()
    return (
        difficulty,
        gaps,
        logistic(skill + difficulty - np.tanh(gaps / gaps.std()) + rng.normal(0, 1, COUNT)),
    )


def fitted(difficulty, gaps, chances):
    ones = np.ones(COUNT)
    rows = [(np.tanh(gaps / gaps.std(ddof=1)), ones), *((np.tanh(gap) * ones, 0 * ones) for gap in (1, -1))]
    features = np.vstack([np.column_stack([gap, difficulty, own]) for gap, own in rows])
    targets, weights = np.concatenate([chances, 0.3 * ones, 0.7 * ones]), np.repeat([1, 0.1, 0.1], COUNT)
    fit = np.zeros(3)
    for _ in range(12):
        found = logistic(features @ fit)
        curve = features.T * (weights * found * (1 - found)) @ features
        fit -= np.linalg.solve(curve, features.T @ (weights * (found - targets)))
    return 100 * logistic(fit[1] * difficulty + fit[2]).mean()


def records(system, difficulty, gaps, chances):
    for number, (gap, chance) in enumerate(zip(gaps, chances, strict=True)):
        first = chance if random.Random(f"is_switched_outputsQ{number}0").random() >= 0.5 else 1 - chance
        top = [{"token": "m", "logprob": math.log(first)}, {"token": "M", "logprob": math.log(1 - first)}]
        answers = {"response": "r" * int(2000 - gap), "baseline": "b" * 2000}
        yield {"id": number, "generator": system, "instruction": f"Q{number}", "r": top} | answers


@pytest.fixture
def spec(sandbox):
    rows = (
        f"{n},{p},{gap},{d}\n" for p, gap in ((0.3, 1), (0.7, -1)) for n, d in enumerate(world(0, 0, 0)[0])
    )
    table = put("df_gamed.csv", "index,preference,std_delta_len,instruction_difficulty\n" + "".join(rows))
    return f"alpaca-eval,replies=r,table={table}"


def test_the_figure_is_the_fits_and_its_interval_that_of_refitting(cli, spec):
    columns = np.array(world(1, -0.5, 150))
    row = rows_of(cli.run(list(records("wordy", *columns)), "-r", spec))["length_controlled"]
    draws = [
        fitted(*columns[:, rows]) for rows in np.random.default_rng(0).integers(COUNT, size=(500, COUNT))
    ]
    assert row["value"] == approx(fitted(*columns), abs=1e-4)
    assert row["high"] - row["low"] == approx(np.ptp(np.quantile(draws, [0.025, 0.975])), rel=0.12)


def test_each_system_has_a_fit_of_its_own(cli, spec):
    worlds = {"terse": world(1, 0, -200), "wordy": world(2, 0, 200)}
    cli.run([row for name, own in worlds.items() for row in records(name, *own)], "-r", spec)
    raw, controlled = (
        compared(name, system="system", baseline="terse") for name in ("official", "length_controlled")
    )
    assert controlled["difference"] == approx(fitted(*worlds["wordy"]) - fitted(*worlds["terse"]), abs=1e-4)
    assert raw["low"] > 10 > controlled["high"]


def test_without_the_table_the_raw_rate_stands_and_a_note_names_it(cli):
    run = cli.run(list(records("m", *world(1, 0, 0))), "-r", "alpaca-eval,replies=r")
    assert "length_controlled" not in rows_of(run) and "df_gamed.csv" in said(run)
