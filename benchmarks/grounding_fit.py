"""Fits the two heads of `grounded`'s default model, and says what each part of the detector is worth.

    python benchmarks/grounding_fit.py DATA_FOLDER [--each N] [--cache DIR] [--write]

It reads the tuning part alone. Its figures are cross-validated, by document and by leaving out one source. `--write`
replaces the heads in the package; the scorer's revision must then rise.
"""

import argparse
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zlib import crc32

import diskcache
import numpy as np
from grounding_data import FIVE, OTHER_DOMAINS, is_marked, records_of
from harness import scratch
from sklearn.linear_model import LogisticRegression

from judge._core import Message, Record
from judge._core.sentences import CLAUSE, sentences
from judge._models.local import hub
from judge._models.local.grounding import model
from judge._models.local.grounding.model import GroundingModel
from judge._scorers.detectors.grounded.scorer import (
    DEFAULT_MODEL,
    Reading,
    claim_of,
    is_in_doubt,
    parts_of,
    probability_of,
)
from judge._scorers.detectors.grounded.sources import NARROW, WIDE, Sources

LAYER, PENALTY, FOLDS = 22, 2, 5


class States:
    """The model's mean hidden states for requests, each computed once."""

    def __init__(self, model, folder):
        self.model, self.known = model, diskcache.Cache(folder)

    def __call__(self, requests, layer):
        def key(messages):
            return repr([self.model.name, layer, *((message.role, message.text) for message in messages)])

        new = {key(own): own for own in requests if key(own) not in self.known}
        pieces = [self.model.pieces_of(messages)[0] for messages in new.values()]
        count = self.model.workers
        with ThreadPoolExecutor(count, initializer=hub.keep_to_one_core) as pool:
            shares = pool.map(lambda first: self.model.mean_states(pieces[first::count], layer), range(count))
            for first, found in enumerate(shares):
                for name, states in zip(list(new)[first::count], found, strict=True):
                    self.known[name] = states
        return [self.known[key(messages)] for messages in requests]

    def of_clauses(self, all_parts, layer):
        return self([[Message(CLAUSE, part) for part in parts] for parts in all_parts], layer)

    def of_claims(self, checks, claims):
        pairs = zip(checks, claims, strict=True)
        requests = [
            [Message("premise", check.premise), Message("hypothesis", claim)] for check, claim in pairs
        ]
        return np.concatenate(self(requests, LAYER))


class Claims:
    """Those of the tuning records, with their labels and the model's states."""

    def __init__(self, rows, head, states):
        found = [(n, sentence) for n, row in enumerate(rows) for sentence in sentences(row["response"])]
        owners, self.texts, marks = [], [], []
        for (n, sentence), own in zip(
            found, states.of_clauses([parts_of(s) for _, s in found], head.layer), strict=True
        ):
            is_claim = [probability > 0.5 for probability in head.probabilities(own)]
            if text := claim_of(sentence, is_claim, rows[n].get("question") or ""):
                owners.append(n)
                self.texts.append(text)
                marks.append(is_marked(rows[n], sentence.start, sentence.end))
        self.owners, self.marks, self.states = np.array(owners), np.array(marks), states
        self.labels, self.sources = (np.array([row[key] for row in rows]) for key in ("human", "source"))
        self.folds = np.array([crc32(str(row["doc"]).encode()) % FOLDS for row in rows])
        # A faulty record without spans does not say which of several sentences is at fault.
        is_told = np.array([row.get("spans") is not None or not row["human"] for row in rows])
        self.is_known = (is_told | (np.bincount(owners, minlength=len(rows)) == 1))[self.owners]
        passages = [Sources(Record("", row)) for row in rows]
        self.narrow, self.wide = (
            [passages[n].check(text, size) for n, text in zip(owners, self.texts, strict=True)]
            for size in (NARROW, WIDE)
        )
        self.narrow_states = states.of_claims(self.narrow, self.texts)

    def regression(self, used):
        """Rare sources and labels weigh more, by the root of their rarity."""
        used = used & self.is_known
        weights = rarity(self.sources[self.owners][used], self.marks[used]) ** 0.5
        return model.ridge(self.narrow_states[used], np.where(self.marks[used], -1.0, 1.0), weights, PENALTY)

    def fitted(self, groups):
        """The head, and for each claim one that did not see its group of records.

        They are scaled so that a record's worst claim gives the probability that the record is faulty.
        """
        own = groups[self.owners]
        without = {group: self.regression(own != group) for group in set(own)}
        outputs = [
            row @ without[group][0] + without[group][1]
            for row, group in zip(self.narrow_states, own, strict=True)
        ]
        least = -self.worst(-np.array(outputs))
        has_claim = np.isfinite(least)
        labels = self.labels[has_claim]
        weights = rarity(self.sources[has_claim], labels)
        scale = LogisticRegression(C=100).fit(least[has_claim, None], 1 - labels, weights / weights.mean())

        def scaled(slope, intercept):
            return model.Head(
                LAYER, slope * scale.coef_[0, 0], intercept * scale.coef_[0, 0] + scale.intercept_[0]
            )

        return scaled(*self.regression(self.is_known)), [scaled(*without[group]) for group in own]

    def worst(self, values):
        found = np.full(len(self.labels), -np.inf)
        np.maximum.at(found, self.owners, values)
        return found

    def verdicts(self, own_heads):
        """Each claim's probability, from the whole detector and with one part of it taken out."""
        first = [
            Reading(*head.probabilities([row]))
            for head, row in zip(own_heads, self.narrow_states, strict=True)
        ]
        again = [n for n, reading in enumerate(first) if is_in_doubt(reading, self.narrow[n].has_new_figure)]
        wide = self.states.of_claims([self.wide[n] for n in again], [self.texts[n] for n in again])
        readings, checks = [[reading] for reading in first], list(self.narrow)
        for n, row in zip(again, wide, strict=True):
            readings[n].append(Reading(*own_heads[n].probabilities([row])))
            checks[n] = self.wide[n]
        return {
            "whole": [
                probability_of(own, check.has_new_figure) for own, check in zip(readings, checks, strict=True)
            ],
            "no new figure": [probability_of(own, False) for own in readings],
            "no second reading": [
                probability_of([own], check.has_new_figure)
                for own, check in zip(first, self.narrow, strict=True)
            ],
        }

    def figures(self, probabilities):
        flags = np.array(probabilities) > 0.5
        is_right = (self.worst(probabilities) > 0.5) == self.labels

        def right(source, label):
            return is_right[(self.sources == source) & (self.labels == label)].mean()

        spanned = np.char.startswith(self.sources[self.owners], "ragtruth")
        f1 = 2 * (flags & self.marks)[spanned].sum() / (flags[spanned].sum() + self.marks[spanned].sum())
        five, others = (
            np.mean([right(s, label) for s in own for label in (0, 1)]) for own in (FIVE, OTHER_DOMAINS)
        )
        rates = (f"{right(source, 1):.2f}; {1 - right(source, 0):.2f}" for source in ("edits alone", "chat"))
        return [f"{five:.3f}", f"{f1:.3f}", f"{others:.3f}", *rates]


def rarity(sources, labels):
    counts = Counter(zip(sources, labels, strict=True))
    return np.array([1 / counts[kind] for kind in zip(sources, labels, strict=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--each", type=int, help="take so many records of each source and label")
    parser.add_argument("--cache", help="keep the model's states here")
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    model = GroundingModel(DEFAULT_MODEL)
    with scratch() as folder:
        states, layer = States(model, given.cache or folder), model.heads["claim"].layer
        parts, labels = zip(*model.examples(), strict=True)
        claim = model.fit_claims(
            layer, np.concatenate(states.of_clauses(parts, layer)), np.concatenate(labels)
        )
        claims = Claims(records_of(given.data, "tuning", given.each), claim, states)
        print("| Left out | Detector | Five sources | Sentence F1 | Other domains | Edits | Chat |")
        for name, groups in (("a source", claims.sources), ("documents", claims.folds)):
            support, own_heads = claims.fitted(groups)
            for variant, probabilities in claims.verdicts(own_heads).items():
                print("", name, variant, *claims.figures(probabilities), "", sep=" | ", flush=True)
    if given.write:
        stored = {
            name: {
                "layer": head.layer,
                "bias": round(head.bias, 5),
                "weights": head.weights.round(5).tolist(),
            }
            for name, head in (("claim", claim), ("support", support))
        }
        model.FILE.write_text(json.dumps({model.fingerprint: stored}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
