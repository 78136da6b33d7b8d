"""CIDEr-D: the similarity of n-grams, each weighted by how few images' references hold it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from judge._core import Record, Score, arg, as_text, is_blank
from judge._rubric import ScorerRef
from judge._scorers.base import Setup, required
from judge._scorers.captions.overlap import (
    MEAN_SCORE,
    ORDERS,
    Gram,
    caption_info,
    caption_measure,
    gram_counts,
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

Vector = dict[Gram, float]


@dataclass
class _Corpus:
    images: int = 0
    holders: Counter[Gram] = field(default_factory=Counter)
    """For each n-gram, the number of images whose references hold it."""

    def add(self, references: list[str]) -> None:
        self.images += 1
        texts = [reference.split() for reference in references]
        self.holders.update({gram for words in texts for order in ORDERS for gram in grams(words, order)})

    def weigh(self, tokens: str) -> tuple[list[Vector], int]:
        """A vector for each order, and the length, which the official scorer counts in bigrams."""
        counts, holders, rarest = gram_counts(tokens), self.holders, math.log(self.images)
        vectors = [
            {gram: count * (rarest - math.log(holders.get(gram, 1))) for gram, count in each.items()}
            for each in counts
        ]
        return vectors, counts[1].total()


def _similarity(ours: Vector, theirs: Vector) -> float:
    clipped = math.fsum(min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours.keys() & theirs.keys())
    return clipped and clipped / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))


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
            if not self._is_replay and set(corpus.holders.values()) == {corpus.images}:
                raise self._ref.error(
                    f"{f'`{name:.40}`' if name else 'the input'} has the references of one image alone. N-grams weigh "
                    "by how few images hold them, so every caption would score 0. Score the whole set, or use rouge-l."
                )
        return list(self._warnings())

    def _corpus_of(self, record: Record) -> str:
        return as_text(required(record, self._field)).strip() if self._field else ""

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        corpus = self._corpora[self._corpus_of(record)]
        ours, length = corpus.weigh(response)
        total = 0.0
        for theirs, their_length in map(corpus.weigh, references):
            penalty = math.exp(-((length - their_length) ** 2) / (2 * _SIGMA**2))
            total += penalty * math.fsum(map(_similarity, ours, theirs))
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
