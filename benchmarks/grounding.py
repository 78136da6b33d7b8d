"""Measures a sentence-level detector against people's labels, or fits `grounded`'s weights.

    python benchmarks/grounding.py DATA_FOLDER [-r RUBRIC] [--part held-out|tuning] [--each N] [-o RUN]
                                   [--model M --base-url URL] [--cache DIR]
    python benchmarks/grounding.py DATA_FOLDER --fit

docs/validation.md#sentences describes the files. A hash of `doc` puts each document in one of the two parts.
CPU time means something only with an empty cache, which is the default.
"""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
from harness import read_lines, scratch

import judge
from judge._core import Record
from judge._models.local.classifier import batches
from judge._models.local.classifier_models import EntailmentModel
from judge._scorers.detectors.grounded import calibration
from judge._scorers.detectors.grounded.checks import checks_of
from judge._scorers.detectors.grounded.scorer import DEFAULT_MODEL

BINS = np.linspace(0, 1, 6)


def records_of(folder, part, each=None):
    """With `each`, the first so many of each source and label, by id."""
    chosen = []
    for file in sorted(folder.glob("*.jsonl")):
        rows = [row for row in read_lines(file) if is_tuning(row) == (part == "tuning")]
        for label in (0, 1):
            chosen += sorted((row for row in rows if row["human"] == label), key=lambda row: row["id"])[:each]
    return chosen


def is_tuning(row):
    return hashlib.sha256(str(row["doc"]).encode()).digest()[0] % 2 == 0


def is_marked(row, start, end):
    """Where people marked no spans, a record's label stands for each of its sentences."""
    if row.get("spans") is None:
        return bool(row["human"])
    return any(first < end and start < last for first, last in row["spans"])


def read_by_model(model, checks):
    pieces = [model.pieces(check.premise, check.claim.text)[0] for check in checks]
    found = {}
    for places in batches([piece.length for piece in pieces], model.batch_tokens, model.step):
        found |= zip(places, model.probabilities([pieces[place] for place in places]), strict=True)
    return [found[place] for place in range(len(checks))]


def fit(rows):
    from sklearn.linear_model import LogisticRegression

    owned = [
        (n, check) for n, row in enumerate(rows) for check in checks_of(Record("", row), row["response"])
    ]
    owners, checks = zip(*owned, strict=True)
    readings = zip(checks, read_by_model(EntailmentModel(DEFAULT_MODEL), checks), strict=True)
    signals = [calibration.with_reading(check.signals, *read) for check, read in readings]
    inputs = np.array([list(own.values()) for own in signals], float)
    marked = [is_marked(rows[n], check.claim.start, check.claim.end) for n, check in owned]
    sentences = LogisticRegression(max_iter=1000).fit(inputs, marked)
    worst = np.full(len(rows), -np.inf)
    np.maximum.at(worst, list(owners), sentences.decision_function(inputs))
    has_claim = np.isfinite(worst)
    labels = np.array([row["human"] for row in rows])
    records = LogisticRegression().fit(worst[has_claim, None], labels[has_claim])
    print(f"_INTERCEPT = {sentences.intercept_[0]:.3f}")
    print(f"_WEIGHTS = {dict(zip(signals[0], sentences.coef_[0].round(3).tolist(), strict=True))}")
    print(f"_RECORD_INTERCEPT, _RECORD_WEIGHT = {records.intercept_[0]:.3f}, {records.coef_[0, 0]:.3f}")


def mean_of_sources(results, rubric):
    """Balanced accuracy, with a bootstrap interval over each source's documents."""
    random, draws, values = np.random.default_rng(0), [], []
    for source in sorted({result["record"]["source"] for result in results}):
        counts = {}
        for result in results:
            record, score = result["record"], result["scores"][rubric]
            if record["source"] == source and score["status"] == "ok":
                own = counts.setdefault(record["doc"], np.zeros((2, 2)))
                own[record["human"]] += score["flag"] == record["human"], 1
        documents = np.array(list(counts.values()))
        drawn = documents[random.integers(len(documents), size=(2000, len(documents)))].sum(1)
        draws.append(np.nanmean(drawn[..., 0] / np.where(drawn[..., 1], drawn[..., 1], np.nan), axis=1))
        values.append(np.mean(documents.sum(0)[:, 0] / documents.sum(0)[:, 1]))
    low, high = np.percentile(np.mean(draws, axis=0), [2.5, 97.5])
    return f"{np.mean(values):.3f} [{low:.3f}, {high:.3f}]"


def print_calibration(name, pairs):
    said, true = np.array(pairs, float).T
    bins = np.digitize(said, BINS[1:-1])
    cells = (
        f"{said[bins == n].mean():.2f} -> {true[bins == n].mean():.2f} of {sum(bins == n)}"
        for n in np.unique(bins)
    )
    print(f"Calibration of {name}: {'; '.join(cells)}")


def figure(row, key):
    ends = (
        f" [{row[f'{key}_low']:.3f}, {row[f'{key}_high']:.3f}]" if row.get(f"{key}_low") is not None else ""
    )
    return f"{key} {row[key]:.3f}{ends}" if row.get(key) is not None else ""


def report(run):
    for row in judge.agree(run, label="human", by="source").rows:
        figures = (figure(row, key) for key in ("balanced_accuracy", "recall", "specificity", "auroc"))
        print(row["rubric"], row["group"].get("source", "pooled"), f"n {row['n']}", *figures, sep=" | ")
    for row in judge.agree(run, label="spans").rows:
        figures = (figure(row, f"sentence_{key}") for key in ("precision", "recall", "f1"))
        print(row["rubric"], f"n {row['n']}", *figures, sep=" | ")
    for rubric in run.results[0]["scores"]:
        scored = [
            (r["record"], r["scores"][rubric]) for r in run.results if r["scores"][rubric]["status"] == "ok"
        ]
        print(f"{rubric}: mean of the sources {mean_of_sources(run.results, rubric)}")
        spans = [(record, span) for record, score in scored for span in score.get("spans", ())]
        if spans and "probability" in spans[0][1]:
            print_calibration("records", [(score["value"], record["human"]) for record, score in scored])
            print_calibration(
                "sentences",
                [(span["probability"], is_marked(own, span["start"], span["end"])) for own, span in spans],
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("-r", "--rubric", action="append")
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--each", type=int, help="take so many records of each source and label")
    parser.add_argument("--fit", action="store_true")
    for flag in ("--model", "--base-url", "--cache"):
        parser.add_argument(flag)
    parser.add_argument("-o", "--output")
    given = parser.parse_args()
    if given.fit:
        return fit(records_of(given.data, "tuning", given.each))

    rows = records_of(given.data, given.part, given.each)
    options = {name: getattr(given, name) for name in ("model", "base_url", "output")}
    with scratch() as folder:
        before = time.process_time()
        run = judge.run(
            rows, given.rubric or "grounded", cluster="doc", cache=given.cache or folder, **options
        )
        print(
            f"{len(rows)} records, {run.failed} failed, {(time.process_time() - before) / len(rows):.2f} CPU s each"
        )
    return report(run)


if __name__ == "__main__":
    main()
