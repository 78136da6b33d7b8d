"""Chooses the passages that a claim is checked against, by the words that they share, and writes them as a premise."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from judge._core.passages import Passage

_WORD = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]|[^\W\d_]+")
_CLOCK = re.compile(r"\b([01]?[0-9]|2[0-4]):[0-9]")
_TWO_CAPITALISED = re.compile(r"\b(?=([A-Z][a-z]{1,4}) ([A-Z][a-z]{1,4})\b)")
_SHORT_HYPHENATED = re.compile(r"\b([A-Za-z]{1,2})-(?=[A-Za-z]{2,4}\b)")
_ALSO_NUMBERS = {"one": "1", "first": "1", "second": "2", "third": "3", "noon": "12", "dozen": "12"}
_ALSO_A_NUMBER = re.compile(rf"\b(?:{'|'.join(_ALSO_NUMBERS)})\b", re.IGNORECASE | re.ASCII)
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|ly|[sey])$")
_STEM = 6
NUMBER_WORDS = dict(
    zip(
        """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
        eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety""".split(),
        (*range(1, 20), *range(20, 100, 10)),
        strict=True,
    )
)
_COMMON = frozenset(
    """a about after again all also although am an and another any are as at be because been before being
    between both but by can could d despite did do does during each either for from had has have having he her
    here him his how however i if in include includes including into is it its just ll m may me might more most
    much must my nd of on one only or other others our over own rd re s same several she should so some st such
    t th than that the their them then there these they this those though through to too under until up us ve
    very was we well were what when where whether which while who whom whose why will with would you your""".split()
)


def content(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {_stem(word) for word in _words(text) if word.lower() not in _COMMON}


def respellings(text: str) -> set[str]:
    """Other stems for what the text says: 17:30 is also 5 pm, and "Take Out" is also "takeout"."""
    hours = {way for hour in _CLOCK.findall(text) for way in (str(int(hour) % 12 or 12), "0", "pm", "p")}
    numbers = {_ALSO_NUMBERS[word.lower()] for word in _ALSO_A_NUMBER.findall(text)}
    return hours | numbers | {_stem(first + second) for first, second in _TWO_CAPITALISED.findall(text)}


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = "".join(
            each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)
        )
    return _WORD.findall(_SHORT_HYPHENATED.sub(r"\1", text))  # e-mail is email


def _stem(word: str) -> str:
    if word[0] in "0123456789":
        whole, _, decimals = word.replace(",", "").partition(".")
        return f"{whole.lstrip('0') or '0'}.{decimals.rstrip('0')}".rstrip(".")
    word = word.casefold()
    return str(NUMBER_WORDS.get(word) or _ENDING.sub("", word)[:_STEM])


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
        self._words = [content(text) | respellings(text) for text in searched]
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
        chosen = self._covering(content(claim) & self._holding.keys(), least // 2, most) or [0]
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
        left, closest = content(claim), []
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
