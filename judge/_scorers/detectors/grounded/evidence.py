"""Chooses the passages that a claim is checked against, and writes them as a premise."""

from __future__ import annotations

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from judge._core.passages import Passage
from judge._scorers.detectors.grounded import words

_CANDIDATES = 60
_AGAIN = 0.25
"""What a word counts for once a chosen passage has it."""
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z]|[0-9])")
_IN_WORDS = {"true": "yes", "false": "no", "null": "unknown"}


class Index:
    """A record's passages, by the words in them. A passage is known by its place in the list."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._texts = list(map(_in_words, passages))
        searched = [" ".join(parts) for parts in self._texts]
        self._words = [words.content(text) | words.respellings(text) for text in searched]
        self._holding: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(self._words):
            for word in own:
                self._holding[word].append(place)

    def select(self, claim: str, least: int, most: int) -> list[int]:
        """The passages that cover the claim's rarest words, the best first, and then those around them.

        Args:
            claim: Its text.
            least: The characters that are filled, if the context has so many.
            most: The characters that may be filled, to cover more of the claim.
        """
        chosen = self._covering(words.content(claim) & self._holding.keys(), least // 2, most) or [0]
        size = sum(map(self._size, chosen))
        for place in chosen:  # which grows, so the neighbours' neighbours follow
            for near in (place - 1, place + 1):
                is_new = near in range(len(self._texts)) and near not in chosen
                if is_new and size < least and size + self._size(near) <= most:
                    chosen.append(near)
                    size += self._size(near)
        return chosen

    def closest(self, claim: str, chosen: Sequence[int]) -> list[int]:
        """Those of the chosen passages that each have a word of the claim which no earlier one has."""
        left, closest = words.content(claim), []
        for place in chosen:
            if left & self._words[place]:
                closest.append(place)
                left -= self._words[place]
        return closest

    def _covering(self, wanted: set[str], least: int, most: int) -> list[int]:
        rarity = {word: math.log(1 + len(self.passages) / len(self._holding[word])) for word in wanted}
        covered: set[str] = set()

        def gain(place: int) -> tuple[float, int]:
            shared = self._words[place] & wanted
            total = math.fsum(rarity[word] * (_AGAIN if word in covered else 1) for word in shared)
            return total / (self._size(place) + 100) ** 0.3, -place

        left = heapq.nlargest(_CANDIDATES, {p for word in wanted for p in self._holding[word]}, key=gain)
        chosen: list[int] = []
        size = 0
        while left:
            best = max(left, key=gain)
            left.remove(best)
            is_wanted = size < least or self._words[best] & wanted - covered
            if not chosen or (is_wanted and size + self._size(best) <= most):
                chosen.append(best)
                size += self._size(best)
                covered |= self._words[best] & wanted
        return chosen

    def _size(self, place: int) -> int:
        return len(self._texts[place][-1]) + len(self._texts[place][1]) + 8

    def premise(self, places: Iterable[int]) -> str:
        """In the context's order. A lead-in or a key that passages share is written once."""
        parts: list[str] = []
        earlier = ("", "")
        for place in sorted(places):
            group, key, text = self._texts[place]
            if (group, key) != earlier:
                text = ": ".join(filter(None, (group if group != earlier[0] else "", key, text)))
            parts.append(text if text.endswith((".", "!", "?", '"', ":")) else f"{text}.")
            earlier = group, key
        return " ".join(" ".join(parts).split())


def _in_words(passage: Passage) -> tuple[str, str, str]:
    """What it belongs to, its key if it is a value of JSON, and its text: "Parking", "garage" and "no"."""
    keys = [_KEY_BREAK.sub(" ", key) for key in passage.path if isinstance(key, str)]
    if not keys:
        return passage.lead_in, "", passage.text
    group = " ".join(filter(None, [*keys[-2:-1], passage.lead_in]))
    return group, keys[-1], _IN_WORDS.get(passage.text, passage.text)
