"""How often `judge rank`'s intervals hold the true rank and strength, in seeded simulations.

Usage: python benchmarks/rank_coverage.py [DRAWS]     exits 1 if ranks are covered less than 93% of the time
       python benchmarks/rank_coverage.py --speed     times 100,000 records of 30 systems

The results are in docs/validation.md#ranking.
"""

import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table
from scipy.special import expit

import judge
from judge._commands.rank import standings_of
from judge._core import MEAN, Measure
from judge._scores.columns import Columns
from judge._stats import ranking

SYSTEMS = 8


def from_scores(random, truth, questions):
    """A score is the system's true mean, plus the question's own effect and noise, each of deviation 1."""
    scores = truth + random.normal(size=(questions, 1)) + random.normal(size=(questions, SYSTEMS))
    columns = Columns(Measure("score", (MEAN,), "higher"))
    for value in scores.ravel():
        columns.add(
            {"id": "", "record": {}, "scores": {"score": {"status": "ok", "value": value, "flag": None}}}
        )
    rows = np.arange(scores.size)
    units, systems = np.divmod(rows, SYSTEMS)
    return standings_of(columns, MEAN, rows, systems, units, units), truth


def from_pairs(random, truth, questions, one_baseline=False):
    """Each answer has one quality, which all its comparisons share. Gumbel noise makes Bradley-Terry exact."""
    quality = truth + random.gumbel(size=(questions, SYSTEMS))
    meetings = [
        pair for pair in itertools.combinations(range(SYSTEMS), 2) if pair[0] == 0 or not one_baseline
    ]
    first, second = np.tile(np.array(meetings).T, questions)
    units = np.arange(questions).repeat(len(meetings))
    outcomes = (quality[units, first] > quality[units, second]).astype(float)
    strengths = ranking.CENTRE + ranking.POINTS * (truth - truth.mean())
    return ranking.from_pairs(first, second, outcomes, units, SYSTEMS), strengths


def against_one(random, truth, questions):
    return from_pairs(random, truth, questions, one_baseline=True)


def spaced(gap, lead=0.0):
    """True figures from the first system down, with the first further ahead by `lead`."""
    truth = -gap * np.arange(SYSTEMS)
    truth[0] += lead
    return truth


CASES = {
    "scores, 100 questions, 0.3 apart": (from_scores, spaced(0.3), 100),
    "scores, 100 questions, 0.001 apart": (from_scores, spaced(0.001), 100),
    "scores, 15 questions, 0.001 apart": (from_scores, spaced(0.001), 15),
    "all pairs, 80 questions, 52 points apart": (from_pairs, spaced(0.3), 80),
    "all pairs, 80 questions, 0.2 points apart": (from_pairs, spaced(0.001), 80),
    "one baseline, 80 questions, 0.2 points apart": (against_one, spaced(0.001), 80),
    "all pairs, 20 questions, the first 750 points ahead": (from_pairs, spaced(0.3, lead=4), 20),
}


def coverage(draws):
    lowest, rows = 1.0, []
    for name, (simulate, truth, questions) in CASES.items():
        random = np.random.RandomState(0)
        ranks, widths, figures = [], [], []
        for _ in range(draws):
            standings, true = simulate(random, truth, questions)
            ranks.append([s.rank_low <= place <= s.rank_high for place, s in enumerate(standings, 1)])
            widths += [s.rank_high - s.rank_low + 1 for s in standings]
            figures += [s.estimate.low <= x <= s.estimate.high for s, x in zip(standings, true, strict=True)]
        held, worst = np.mean(ranks), np.mean(ranks, axis=0).min()
        rows.append(
            [name, f"{held:.1%}", f"{worst:.1%}", f"{np.mean(widths):.1f}", f"{np.mean(figures):.1%}"]
        )
        lowest = min(lowest, held)
    print_table(["data", "rank covered", "for the worst system", "places spanned", "figure covered"], rows)
    return 0 if lowest >= 0.93 else 1


def speed():
    random, systems = np.random.RandomState(0), 30
    truth, records = random.normal(size=systems), []
    for row in range(100_020):
        question, system = divmod(row, systems)
        other = (system + random.randint(1, systems)) % systems
        won = random.rand() < expit(truth[system] - truth[other])
        records.append(
            {"id": question, "system": f"s{system}", "baseline_system": f"s{other}", "x": int(won)}
        )
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        judge.run(records, "column,name=x", output=run)
        for name, role in (("scores", None), ("pairs", "preference")):
            manifest = json.loads((run / "run.json").read_text())
            manifest["scorers"][0]["measures"][0]["role"] = role
            (run / "run.json").write_text(json.dumps(manifest))
            start = time.process_time()
            ranked = len(judge.rank(run).rows)
            print(
                f"{name}: {ranked} systems, {len(records):,} records, {time.process_time() - start:.1f} s of CPU"
            )
    return 0


if __name__ == "__main__":
    sys.exit(speed() if sys.argv[1:] == ["--speed"] else coverage(int(sys.argv[1]) if sys.argv[1:] else 400))
