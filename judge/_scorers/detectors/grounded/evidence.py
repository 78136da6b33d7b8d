"""Chooses the passages that a claim is checked against, and writes them as a premise."""

from __future__ import annotations

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from judge._core.passages import Passage
from judge._scorers.detectors.grounded import words

_SHORTEST, _LONGEST = 250, 650
"""Characters. A premise grows past the first only to cover more of the claim, and never past the second."""
_FRAGMENT = 4
"""Words."""
_CANDIDATES = 60
_AGAIN = 0.25
"""What a word counts for once a chosen passage has it."""
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])")
_IN_WORDS = {"true": "yes", "false": "no", "null": "unknown"}
_REFERS_BACK = re.compile(r"(?:he|she|it|they|this|these|that|his|her|its|their)\b", re.IGNORECASE)


class Index:
    """A record's passages, by the words in them. A passage is known by its place in the list."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._texts = [_in_words(passage) for passage in passages]
        searched = [" ".join([*keys_of(passage), passage.text]) for passage in passages]
        self._words = [words.content(text) | words.respellings(text) for text in searched]
        self._holding: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(self._words):
            for word in own:
                self._holding[word].append(place)
        self.vocabulary = set(self._holding)
        self.word_pairs = {pair for text in self._texts for pair in pairwise(words.stems(text))}
        self.fragments = sum(len(each.text.split()) <= _FRAGMENT for each in passages) / max(1, len(passages))
        """The share of the passages that are no sentences."""

    def select(self, claim: str) -> list[int]:
        """The passages that cover the claim's rarest words, the best first, and then their neighbours."""
        chosen = self._covering(words.content(claim) & self.vocabulary) or [0]
        referred_to = [place - 1 for place in chosen if _REFERS_BACK.match(self._texts[place])]
        self._extend(chosen, referred_to, _LONGEST)
        self._extend(chosen, [place + step for place in chosen for step in (1, -1)], _SHORTEST)
        return chosen

    def closest(self, claim: str, chosen: Sequence[int]) -> list[int]:
        """Those of the chosen passages that each have a word of the claim which no earlier one has."""
        left, closest = words.content(claim), []
        for place in chosen:
            if left & self._words[place]:
                closest.append(place)
                left -= self._words[place]
        return closest

    def _covering(self, wanted: set[str]) -> list[int]:
        rarity = {word: math.log(1 + len(self.passages) / len(self._holding[word])) for word in wanted}
        covered: set[str] = set()

        def gain(place: int) -> tuple[float, int]:
            shared = self._words[place] & wanted
            total = math.fsum(rarity[word] * (_AGAIN if word in covered else 1) for word in shared)
            return total / (len(self._texts[place]) + 100) ** 0.3, -place

        left = heapq.nlargest(_CANDIDATES, {p for word in wanted for p in self._holding[word]}, key=gain)
        chosen: list[int] = []
        while left:
            best = max(left, key=gain)
            left.remove(best)
            is_wanted = self._size(chosen) < _SHORTEST or self._words[best] & wanted - covered
            if not chosen or (is_wanted and self._size([*chosen, best]) <= _LONGEST):
                chosen.append(best)
                covered |= self._words[best] & wanted
        return chosen

    def _extend(self, chosen: list[int], places: Iterable[int], limit: int) -> None:
        for place in places:
            if (
                place in range(len(self._texts))
                and place not in chosen
                and self._size([*chosen, place]) <= limit
            ):
                chosen.append(place)

    def _size(self, places: Iterable[int]) -> int:
        return sum(len(self._texts[place]) for place in places)

    def premise(self, places: Iterable[int]) -> str:
        """In the context's order."""
        parts: list[str] = []
        earlier: Passage | None = None
        for place in sorted(places):
            passage = self.passages[place]
            goes_on = earlier and passage.path and (passage.chunk, passage.path) == (earlier.chunk, earlier.path)
            text = passage.text if goes_on else self._texts[place]
            parts.append(text if text.endswith((".", "!", "?", '"')) else f"{text}.")
            earlier = passage
        return " ".join(" ".join(parts).split())


def keys_of(passage: Passage) -> list[str]:
    """For a value of JSON, in words: its key, after that of the object that holds it, unless a list is between."""
    path = list(passage.path)
    while path and isinstance(path[-1], int):
        path.pop()
    return [_KEY_BREAK.sub(" ", key) for key in path[-2:] if isinstance(key, str)]


def _in_words(passage: Passage) -> str:
    """A value of JSON follows its keys, as in "Parking garage: no"."""
    if keys := keys_of(passage):
        return f"{' '.join(keys)}: {_IN_WORDS.get(passage.text, passage.text)}"
    return passage.text
