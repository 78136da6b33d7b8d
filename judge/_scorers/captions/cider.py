"""CIDEr-D: the similarity of n-grams, each weighted by how few images' references hold it."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import mul

import numpy as np

from judge._core import Record, Score, arg, as_text, is_blank
from judge._rubric import ScorerRef
from judge._scorers.base import Setup, required
from judge._scorers.captions.overlap import (
    MEAN_SCORE,
    ORDERS,
    caption_info,
    caption_measure,
    grams,
    scorable,
    tokens_of,
)
from judge._scorers.context import Context
from judge._stats.intervals import steady

_SIGMA = 6
_FEW_IMAGES = 200
_LONG_CAPTION = 40
_LISTED = 5


def _keys(words: list[int], order: int) -> Iterator[int]:
    """A 64-bit key for each n-gram. The hash of a tuple of numbers is the same in every process."""
    return map(hash, grams(words, order))


class _Corpus:
    """The weight of each n-gram, by the number of images whose references hold it."""

    def __init__(self) -> None:
        self.images, self.is_alike = 0, False
        self._numbers: dict[str, int] = {}
        self._held = array("q")
        self._weights: dict[int, float] = {}
        """Of the n-grams that several images hold. Any other has the highest weight."""

    def _numbered(self, tokens: str) -> list[int]:
        numbers = self._numbers
        return [numbers.get(word) or numbers.setdefault(word, len(numbers) + 1) for word in tokens.split()]

    def add(self, references: list[str]) -> None:
        self.images += 1
        texts = list(map(self._numbered, references))
        self._held.extend(
            set(chain.from_iterable(_keys(words, order) for words in texts for order in ORDERS))
        )

    def finish(self) -> None:
        """After the last image."""
        held, self._held = np.frombuffer(self._held, np.int64), array("q")
        held.sort()
        keys, further = np.unique(held[1:][held[1:] == held[:-1]], return_counts=True)
        self.is_alike = bool(len(held)) and len(held) - int(further.sum()) == len(held) / self.images
        weights = [
            math.log(self.images) - math.log(1 + count) for count in range(int(further.max(initial=0)) + 1)
        ]
        self._weights = dict(zip(keys.tolist(), map(weights.__getitem__, further.tolist()), strict=True))

    def similarity(self, response: str, references: list[str]) -> float:
        """The sum over references and orders. The official scorer counts lengths in bigrams."""
        weight, rarest = self._weights.get, math.log(self.images)

        def norm(counts: Counter[int]) -> float:
            return math.hypot(*map(mul, counts.values(), map(weight, counts, repeat(rarest))))

        words, total = self._numbered(response), 0.0
        ours = [(own := Counter(_keys(words, order)), norm(own)) for order in ORDERS]
        for other in map(self._numbered, references):
            parts = []
            for order, (own, length) in zip(ORDERS, ours, strict=True):
                keys = list(_keys(other, order))
                if not (shared := own.keys() & keys):  # nor is any longer n-gram
                    break
                theirs = Counter(keys)
                clipped = math.fsum(
                    [min(own[key], theirs[key]) * theirs[key] * weight(key, rarest) ** 2 for key in shared]
                )
                parts.append(clipped and clipped / (length * norm(theirs)))
            gap = max(len(words), 1) - max(len(other), 1)
            total += math.exp(-(gap**2) / (2 * _SIGMA**2)) * math.fsum(parts)
        return total


class Cider:
    info = caption_info(
        "CIDEr-D against reference captions, equal to the official COCO scorer: cider[,corpus=FIELD]",
        options=("corpus",),
        needs_corpus=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._field = ref.options.get("corpus")
        if self._field == "":
            raise ref.error("say which field names the data set, as in cider,corpus=dataset.")
        needs = (*self.info.needs, (self._field,)) if self._field else self.info.needs
        self.info = self.info.of(ref, caption_measure(ref, MEAN_SCORE, highest=10), needs=needs)
        self._corpora: dict[str, _Corpus] = defaultdict(_Corpus)
        self._ref, self._is_replay = ref, setup.files.sealed
        self._records = self._long = self._repeated = 0

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        images: set[int] = set()
        reference_sets: set[int] = set()
        occurrences: Counter[int] = Counter()
        for record, response, references in scorable(records):
            if self._field and is_blank(record.get(self._field)):
                continue
            name = self._corpus_of(record)
            # The references are part of an image's identity, since two data sets may use the same ids.
            content = hash((name, *sorted(references)))
            identity: str | int = record.id
            if is_blank(record.get("id")):  # then each system's nth row with these references is one image
                source = hash((content, as_text(record.get("system")), as_text(record.get("file"))))
                occurrences[source] += 1
                identity = occurrences[source]
            if (image := hash((content, identity))) not in images:
                images.add(image)
                reference_sets.add(content)
                self._corpora[name].add(references)
            self._records += 1
            self._long += max(len(response.split()), len(references[0].split())) > _LONG_CAPTION
        self._repeated = len(images) - len(reference_sets)
        for name, corpus in self._corpora.items():
            corpus.finish()
            if not self._is_replay and corpus.is_alike:
                raise self._ref.error(
                    f"{f'`{name:.40}`' if name else 'the input'} has the references of one image alone. N-grams weigh "
                    "by how few images hold them, so every caption would score 0. Score the whole set, or use rouge-l."
                )
        return list(self._warnings())

    def _corpus_of(self, record: Record) -> str:
        return as_text(required(record, self._field)).strip() if self._field else ""

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        total = self._corpora[self._corpus_of(record)].similarity(response, references)
        return Score("ok", steady(10 * total / len(ORDERS) / len(references)))

    def _warnings(self) -> Iterator[str]:
        small = [
            f"{corpus.images} {'images' if corpus.images > 1 else 'image'}"
            + (f" of `{name:.40}`" if name else "")
            for name, corpus in self._corpora.items()
            if corpus.images < _FEW_IMAGES
        ]
        if small:
            listed = ", ".join([*small[:_LISTED], "..."] if len(small) > _LISTED else small)
            yield (
                f"{self.info.name}: its n-gram weights come from only {listed}. With so few, CIDEr is not comparable "
                "with published figures. Score the whole test set in one run."
            )
        if self._long > self._records / 4:
            yield (
                f"{self.info.name}: {self._long:,} of {self._records:,} records have long captions (over "
                f"{_LONG_CAPTION} words). CIDEr falls to almost 0 when lengths differ by 20 words, whatever is "
                "said. Prefer meteor or tuple-f1."
            )
        if self._repeated > sum(corpus.images for corpus in self._corpora.values()) / 4:
            yield (
                f"{self.info.name}: {self._repeated:,} records repeat another's references, and count as further "
                "images in its n-gram weights. If they are the same images, give them one id: "
                f"{arg('map', 'id=COLUMN')}."
            )
