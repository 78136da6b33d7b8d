"""Weighs an alignment. A figure over many records sums their numbers and applies the formula once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from judge._core import Metric, Record, Score
from judge._rubric import ScorerRef
from judge._scorers.base import Setup
from judge._scorers.captions.kept import Kept
from judge._scorers.captions.meteor.data import find_files, read_lexicon, read_paraphrases, words_of
from judge._scorers.captions.meteor.matching import Matcher, Sentence, align
from judge._scorers.captions.overlap import caption_info, caption_measure, scorable, tokens_of
from judge._scorers.context import Context
from judge._stats.formula import formula_of
from judge._stats.intervals import steady

_MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)
_CONTENT, _FUNCTION = 0.75, 0.25
_NUMBERS = ("matched", "length", "reference_matched", "reference_length", "chunks", "words")
"""The first four are weighted. `words` is the mean of the two sides' matched words."""

Counts = list[int]
"""METEOR's own 23, in pairs of response and reference: words; function words; for each matcher, content
words and then function words matched. Then chunks, and a last pair of all words matched."""


_MEAN = "1 / (0.15 / (matched / length) + 0.85 / (reference_matched / reference_length))"
_SCORE = Metric(
    "score", "corpus", _NUMBERS, f"{_MEAN} * (1 - 0.6 * (chunks / words) ** 0.2) if words > 0 else 0"
)


def _numbers(counts: Counts) -> list[float]:
    numbers = []
    for side in (0, 1):
        length, function, *by_matcher = counts[side:20:2]
        kinds = zip(_MATCHER_WEIGHTS, by_matcher[0::2], by_matcher[1::2], strict=True)
        numbers.append(steady(sum(weight * (_CONTENT * c + _FUNCTION * f) for weight, c, f in kinds)))
        numbers.append(_CONTENT * (length - function) + _FUNCTION * function)
    chunks, *matched = counts[20:]
    is_whole = chunks == 1 and matched == counts[:2]
    return [*numbers, 0 if is_whole else chunks, sum(matched) / 2]


def _value(counts: Counts) -> float:
    return steady(float(formula_of(_SCORE)(*_numbers(counts))))


def _are_counts(stored: Any) -> bool:
    return len(stored) == 23 and all(type(count) is int and count >= 0 for count in stored)


class Meteor:
    info = caption_info(
        "METEOR 1.5 against reference captions, equal to the official COCO scorer: meteor[,data=FOLDER]",
        options=("data",),
        needs_corpus=True,  # it reads only the paraphrases that the captions can use
    )
    _matcher: Matcher

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self.info = self.info.of(ref, caption_measure(ref, _SCORE))
        self._folder, self._kept = ref.path("data"), Kept(ref.name, setup.files, lambda: "METEOR 1.5")

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        if self._kept.replaying:
            return ()
        jar, table = find_files(self._folder)
        lexicon = read_lexicon(jar)
        texts = (text for _, response, references in scorable(records) for text in (response, *references))
        paraphrases = read_paraphrases(table, (words_of(text, lexicon.prefixes) for text in texts))
        self._matcher = Matcher(lexicon, paraphrases)
        return ()

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        counts = self._kept.get(
            [response, *references], context, lambda: self._best(response, references), _are_counts
        )
        stats = dict(zip(_NUMBERS, _numbers(counts), strict=True))
        return Score("ok", _value(counts), details={"stats": stats})

    def _best(self, response: str, references: list[str]) -> Counts:
        prefixes = self._matcher.lexicon.prefixes
        ours, *theirs = (self._matcher.sentence(words_of(text, prefixes)) for text in (response, *references))
        return max((self._count(ours, each) for each in theirs), key=_value)

    def _count(self, ours: Sentence, theirs: Sentence) -> Counts:
        matches, chunks = align(self._matcher.candidates(ours, theirs))
        counts = [0] * 20 + [chunks, 0, 0]
        for side, sentence in enumerate((ours, theirs)):
            is_function = [word in self._matcher.lexicon.function_words for word in sentence.words]
            counts[side], counts[2 + side] = len(is_function), sum(is_function)
            for match in matches:
                start, size = (match.theirs, match.their_size) if side else (match.ours, match.our_size)
                counts[21 + side] += size
                for function in is_function[start : start + size]:
                    counts[4 + 4 * match.matcher + 2 * function + side] += 1
        return counts
