"""Times `grounded`'s model on its own pairs, in each arithmetic, beside sentence-transformers.

    pip install sentence-transformers
    OMP_NUM_THREADS=1 python benchmarks/grounded_speed.py DATA_FOLDER [--pairs N]

The pairs are drawn from the tuning part of the files that `grounding.py` reads. Loading is not timed.
"""

import argparse
import random
import time
from pathlib import Path
from unittest import mock

import numpy as np
from grounding import read_by_model, records_of

from judge._core import Record
from judge._models.local import arithmetic
from judge._models.local.classifier_models import EntailmentModel
from judge._scorers.detectors.grounded.checks import checks_of
from judge._scorers.detectors.grounded.scorer import DEFAULT_MODEL


def ours(int8):
    with mock.patch.object(arithmetic, "has_int8", return_value=int8):
        model = EntailmentModel(DEFAULT_MODEL)
    return lambda checks: [entailment for entailment, _ in read_by_model(model, checks)]


def theirs():
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(DEFAULT_MODEL, device="cpu", model_kwargs={"dtype": "float32"})
    column = model.model.config.label2id["entailment"]
    return lambda checks: model.predict([(c.premise, c.claim.text) for c in checks], apply_softmax=True)[
        :, column
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--pairs", type=int, default=64)
    given = parser.parse_args()
    rows = records_of(given.data, "tuning", 10)
    checks = [check for row in rows for check in checks_of(Record("", row), row["response"])]
    checks = random.Random(0).sample(checks, given.pairs)

    ways = {"judge, float32": lambda: ours(False)}
    if arithmetic.has_int8():
        ways["judge, int8"] = lambda: ours(True)
    ways["sentence-transformers, float32"] = theirs
    exact = None
    print(
        "| Way | CPU s a pair | Mean difference in entailment from the first | Largest |\n|---|---|---|---|"
    )
    for name, load in ways.items():
        read = load()
        read(checks[:1])
        before = time.process_time()
        found = np.array(read(checks), float)
        seconds = (time.process_time() - before) / len(checks)
        exact = found if exact is None else exact
        print(
            f"| {name} | {seconds:.2f} | {abs(found - exact).mean():.3f} | {abs(found - exact).max():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
