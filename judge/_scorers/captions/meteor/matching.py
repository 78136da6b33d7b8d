"""Lists every way in which a response's words could stand for a reference's, and chooses some that share no word.

It chooses by METEOR's beam search. A better search would give other scores.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from typing import Any, NamedTuple

from judge._scorers.captions.meteor.data import LONGEST_PHRASE, Lexicon, Phrase

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
# WordNet's ways from an inflected word to its base: for nouns, verbs, then adjectives.
_ENDINGS = [
    rule.split(">")
    for rules in (
        "s> ses>s xes>x zes>z ches>ch shes>sh men>man ies>y",
        "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "er> est> er>e est>e",
    )
    for rule in rules.split()
]


class Match(NamedTuple):
    matcher: int
    ours: int
    """Where it starts in the response."""
    our_size: int
    theirs: int
    """Where it starts in the reference."""
    their_size: int


class Term(NamedTuple):
    code: int
    stem: int
    senses: frozenset[str]
    """The numbers of the word's own and its bases' synsets."""


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    terms: list[Term]
    places: dict[Phrase, list[int]]
    """Where each of its phrases starts."""
    rewordings: list[tuple[int, int, list[Phrase]]]
    """The start, size and paraphrases of each phrase that has any."""


class Matcher:
    def __init__(self, lexicon: Lexicon, paraphrases: dict[Phrase, list[Phrase]]) -> None:
        from snowballstemmer.english_stemmer import EnglishStemmer  # `stemmer()` would prefer PyStemmer

        self.lexicon, self._paraphrases, self._stemmer = lexicon, paraphrases, EnglishStemmer()
        self._terms: dict[str, Term] = {}

    def sentence(self, words: list[str]) -> Sentence:
        places, rewordings = defaultdict(list), []
        for start in range(len(words)):
            for size in range(1, min(LONGEST_PHRASE, len(words) - start) + 1):
                phrase = tuple(words[start : start + size])
                places[phrase].append(start)
                if phrase in self._paraphrases:
                    rewordings.append((start, size, self._paraphrases[phrase]))
        return Sentence(words, list(map(self._term, words)), places, rewordings)

    def candidates(self, ours: Sentence, theirs: Sentence) -> list[list[Match]]:
        """For each place in the reference, the matches that start there. Their order breaks ties."""
        own = list(enumerate(ours.terms))
        differ = [term.code for term in ours.terms] != [term.code for term in theirs.terms]
        found = []
        for j, (code, stem, senses) in enumerate(theirs.terms):
            pairs = [(EXACT, i) for i, term in own if term.code == code]
            if differ:
                pairs += [(STEM, i) for i, term in own if term.stem == stem and term.code != code]
                pairs += [(SYNONYM, i) for i, t in own if not senses.isdisjoint(t.senses) and t.code != code]
            found.append([Match(matcher, i, 1, j, 1) for matcher, i in pairs])
        if not differ:
            return found
        for j, their_size, i, our_size in _reworded(theirs, ours):
            found[j].append(Match(PARAPHRASE, i, our_size, j, their_size))
        for i, our_size, j, their_size in _reworded(ours, theirs):
            found[j].append(Match(PARAPHRASE, i, our_size, j, their_size))
        return found

    def _term(self, word: str) -> Term:
        if word not in self._terms:
            senses = " ".join(self.lexicon.synsets.get(form, "") for form in (word, *self._bases(word)))
            stem = self._stemmer.stemWord(word)
            self._terms[word] = Term(_code(word), _code(stem), frozenset(senses.split()))
        return self._terms[word]

    def _bases(self, word: str) -> list[str]:
        if word in self.lexicon.bases:
            return self.lexicon.bases[word]
        if word.endswith("ss") or len(word) <= 2:
            return []
        bases = (word.removesuffix(old) + new for old, new in _ENDINGS if word.endswith(old))
        return [base for base in bases if base in self.lexicon.synsets][:1]


def _code(word: str) -> int:
    """Java's hash of a string. METEOR compares these and not the words, so `f1` matches `do`."""
    return reduce(lambda code, character: (31 * code + ord(character)) % 2**32, word, 0)


def _reworded(source: Sentence, target: Sentence) -> Iterator[tuple[int, int, int, int]]:
    """The start and size of a phrase in the source, and of a paraphrase of it in the target."""
    for start, size, paraphrases in source.rewordings:
        for paraphrase in filter(target.places.__contains__, paraphrases):
            for place in target.places[paraphrase]:
                yield start, size, place, len(paraphrase)


_BEAM = 40
_CLOSED = -1

Path = tuple[int, int, int, int, int, int, Any]
"""Minus its credit; closed chunks; distance; a bit for each word of the response that is taken; where its
open chunk ends in the response; the first free place in the reference; its matches as (last, earlier ones).
Plain tuples, since a run makes millions."""

_rank = itemgetter(0, 1, 2)


def align(candidates: list[list[Match]]) -> tuple[list[Match], int]:
    """The matches, and the number of chunks: runs that are unbroken and in the same order on both sides."""
    fixed = _uncontested(candidates)
    paths: list[Path] = [(0, 0, 0, 0, _CLOSED, 0, None)]
    for place, matches in enumerate(candidates):
        paths = sorted(_extend(paths, place, matches, place in fixed), key=_rank)[:_BEAM]
    _, chunks, _, _, end, _, chain = min(paths, key=lambda p: (p[0], p[1] + (p[4] != _CLOSED), p[2]))
    chosen = []
    while chain:
        match, chain = chain
        chosen.append(match)
    return chosen, chunks + (end != _CLOSED)


def _uncontested(candidates: list[list[Match]]) -> set[int]:
    """The places of the matches that alone cover their words on both sides."""

    def covered(match: Match) -> list[int]:
        theirs = range(~match.theirs, ~match.theirs - match.their_size, -1)  # negative, to tell them apart
        return [*range(match.ours, match.ours + match.our_size), *theirs]

    claims = Counter(word for matches in candidates for match in matches for word in covered(match))
    alone = (matches[0] for matches in candidates if len(matches) == 1)
    return {match.theirs for match in alone if all(claims[word] == 1 for word in covered(match))}


def _extend(paths: list[Path], place: int, matches: list[Match], is_fixed: bool) -> list[Path]:
    options = [
        (
            match,
            2 if match.matcher == EXACT else match.our_size // 2 + match.their_size // 2,
            abs(match.ours - place),
            ((1 << match.our_size) - 1) << match.ours,
            match.ours,
            match.ours + match.our_size,
            place + match.their_size,
        )
        for match in matches
    ]
    children: list[Path] = []
    for path in paths:
        debit, chunks, distance, taken, end, free, chain = path
        if free > place:  # inside a phrase
            children.append(path)
            continue
        broken = chunks + (end != _CLOSED)
        for match, credit, gap, words, start, stop, after in options:
            if not taken & words:
                # As in METEOR, a match that is not fixed charges its distance to the later siblings instead.
                paid = distance + gap if is_fixed else distance
                closed = chunks if start == end else broken
                children.append((debit - credit, closed, paid, taken | words, stop, after, (match, chain)))
                distance += gap
        if not is_fixed:
            children.append((debit, broken, distance, taken, _CLOSED, free, chain))
    return children
