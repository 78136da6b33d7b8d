"""The words of a text, as a claim and its evidence are matched by them."""

from __future__ import annotations

import re
import unicodedata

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
