"""Answers two kinds of request: which clauses of a sentence are claims, and whether a premise supports a claim.

`heads.json` holds those of the default model, as `benchmarks/grounding_fit.py` writes them. `examples.txt` holds
model-written sentences, one on each line, with braces around what claims nothing.
"""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judge._core import Message
from judge._core.sentences import CLAUSE, clauses
from judge._json import Json
from judge._models.local import arithmetic, hub
from judge._models.local.classifier_models import (
    InferenceModel,
    Piece,
    Probabilities,
    batches,
    classifier_class,
    label_called,
    labels_called,
    split,
)

Vectors = NDArray[np.float64]

FILE = Path(__file__).with_name("heads.json")
_EXAMPLES = Path(__file__).with_name("examples.txt")
_LEAN = 0.05
_LOG_ODDS = 6.0
"""For each unit of a regression on labels of -1 and 1."""


@dataclass(frozen=True)
class Head:
    """Gives log odds."""

    layer: int
    """Counted from 1."""
    weights: Vectors
    bias: float

    def probabilities(self, states: Vectors) -> list[float]:
        """One for each row."""
        return [(1 + math.tanh((float(row @ self.weights) + self.bias) / 2)) / 2 for row in states]


def shipped(fingerprint: str) -> dict[str, Head]:
    """The heads `claim` and `support`, if they were fitted to the model with these weights."""
    heads = json.loads(FILE.read_bytes()).get(fingerprint, {})
    return {name: Head(own["layer"], np.array(own["weights"]), own["bias"]) for name, own in heads.items()}


def fit_claims(layer: int, states: Vectors, is_claim: NDArray[np.bool_]) -> Head:
    """It leans towards calling a clause a claim, since one that is dropped is never checked."""
    slope, intercept = ridge(states, np.where(is_claim, 1.0, -1.0), np.ones(len(states)), penalty=1)
    return Head(layer, slope * _LOG_ODDS, (intercept + _LEAN) * _LOG_ODDS)


def ridge(states: Vectors, labels: Vectors, weights: Vectors, penalty: float) -> tuple[Vectors, float]:
    """The slope and the intercept of a weighted ridge regression. The penalty is relative to the states' variance."""
    centre, mean = np.average(states, 0, weights), np.average(labels, 0, weights)
    centred = states - centre
    weighted = centred.T * (weights / weights.mean())
    scatter = weighted @ centred + penalty * max(states.var(0).sum(), 1e-9) * np.eye(len(centre))
    slope = np.linalg.solve(scatter, weighted @ (labels - mean))
    return slope, float(mean - centre @ slope)


def examples() -> Iterator[tuple[list[str], list[bool]]]:
    """Each sentence's clauses, and whether each is a claim."""
    for line in _EXAMPLES.read_text(encoding="utf-8").splitlines():
        parts = re.split("[{}]", line)
        is_claimed = [place % 2 == 0 for place, part in enumerate(parts) for _ in part]
        own = clauses("".join(parts))
        ends = np.cumsum(list(map(len, own)))
        yield own, [bool(np.mean(marks) > 0.5) for marks in np.split(is_claimed, ends[:-1])]


_LENGTH_STEP = 8
_ONE_EXAMPLE_IN = 4


class GroundingModel(InferenceModel):
    """Any sequence classifier whose config names an entailment label. It trades some precision for speed.

    The default model's heads come with the package. Any other model gets a `claim` head when it is loaded, and its
    own probability of entailment is that of support.
    """

    def __init__(self, source: str) -> None:
        is_half = arithmetic.has_int8() and arithmetic.has_bfloat16()
        loaded = hub.load(source, classifier_class, cpu_dtype="bfloat16" if is_half else "float32")
        labels = {"probability": label_called(source, loaded, "entailment")}
        if found := labels_called(loaded, "contradiction"):
            labels["contradiction"] = found[0]
        super().__init__(source, loaded, labels)
        self.fingerprint = _fingerprint(loaded.model)
        self.heads = shipped(self.fingerprint)
        if "claim" not in self.heads:
            self.heads["claim"] = self._claim_head()

    def _suit_cpu(self) -> None:
        if arithmetic.has_int8():
            arithmetic.use_int8(self._model.base_model)
            self.name += "+int8"
            self.step = _LENGTH_STEP
            self._window -= self._window % _LENGTH_STEP  # so that padding stays within it
        else:
            super()._suit_cpu()

    def _claim_head(self) -> Head:
        """Fitted at the middle layer, to as many of the examples as take about as long as loading does."""
        layer = max(1, self._model.config.num_hidden_layers // 2)
        sentences, labels = zip(*islice(examples(), 0, None, _ONE_EXAMPLE_IN), strict=True)
        states = self.mean_states(list(map(self._of_clauses, sentences)), layer)
        return fit_claims(layer, np.concatenate(states), np.concatenate(labels))

    def mean_states(self, pieces: Sequence[Piece], layer: int) -> list[Vectors]:
        """What a head would read of each piece: a row for each clause, or one for the hypothesis."""
        import torch

        found: dict[int, Vectors] = {}
        with torch.inference_mode():
            for places in batches([piece.length for piece in pieces], self.batch_tokens, self.step):
                states, _ = self._run([pieces[place] for place in places], layer)
                found |= {
                    place: _means(pieces[place], own) for place, own in zip(places, states[-1], strict=True)
                }
        return [found[place] for place in range(len(pieces))]

    def pieces_of(self, messages: Sequence[Message]) -> list[Piece]:
        if messages[0].role == CLAUSE:
            return [self._of_clauses([message.text for message in messages])]
        return super().pieces_of(messages)

    def answer(self, found: Sequence[tuple[Piece, Probabilities]]) -> Json:
        piece, probabilities = found[0]
        return {"claims": probabilities} if piece.pair.clauses else super().answer(found)

    def worst(self, probabilities: Iterable[Probabilities]) -> Probabilities:
        return min(probabilities)

    def _of_clauses(self, clauses: Sequence[str]) -> Piece:
        """The sentence is read whole, with no premise, as far as it fits the window."""
        texts = [hub.plain(clause, self._tokenizer) for clause in clauses]
        encoded = self._tokenizer(" ", "".join(texts), return_offsets_mapping=True, verbose=False)
        ends = [end for _, end in encoded.pop("offset_mapping")]
        pair = self._pair(encoded)
        own = ends[pair.hypothesis.start : pair.hypothesis.stop]
        cuts = pair.hypothesis.start + np.searchsorted(own, [0, *accumulate(map(len, texts))], "right")
        return split(replace(pair, clauses=tuple(range(*cut) for cut in pairwise(cuts))), self._window)[0]

    def _read(self, pieces: Sequence[Piece]) -> list[list[float]]:
        claim, support = self.heads["claim"], self.heads.get("support")
        states, logits = self._run(
            pieces, claim.layer if all(piece.pair.clauses for piece in pieces) else None
        )
        found = []
        for place, piece in enumerate(pieces):
            if piece.pair.clauses:
                found.append(claim.probabilities(_means(piece, states[claim.layer - 1][place])))
                continue
            found += self._of_labels(logits[place : place + 1])
            if support:
                [found[-1][0]] = support.probabilities(_means(piece, states[support.layer - 1][place]))
        return found

    def _run(self, pieces: Sequence[Piece], depth: int | None) -> tuple[Sequence[Any], Any]:
        """The states of the first so many layers. With no `depth`: those of all, and the logits."""
        batch = self._batch(pieces)
        if self._lean:
            states = list(islice(self._lean.states(batch), depth))
            return states, None if depth else self._lean.classify(states[-1])
        output = self._model(**batch, output_hidden_states=True)
        return (output.get("hidden_states") or output.encoder_hidden_states)[1:][:depth], output.logits


def _means(piece: Piece, states: Any) -> Vectors:
    """A stretch with no token in the piece is read as the whole piece is."""
    tokens = states[: piece.length].cpu().double().numpy()
    stretches = (tokens[piece.place_of(stretch)] for stretch in piece.pair.clauses or [piece.hypothesis])
    return np.array([(own if len(own) else tokens).mean(0) for own in stretches])


def _fingerprint(model: Any) -> str:
    """By the weights of its last layers, at the least precision that it is loaded in. A copy has the same."""
    weights = (each.detach().bfloat16().float().cpu().numpy() for each in list(model.parameters())[-4:])
    return hashlib.sha256(b"".join(each.tobytes() for each in weights)).hexdigest()[:16]
