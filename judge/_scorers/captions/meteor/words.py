"""METEOR's own normalisation, which the official scorer applies to text that is already tokenized."""

from __future__ import annotations

import re
from collections.abc import Mapping

_LETTER = "A-Za-zÀ-ÖØ-öø-žЀ-ԧᴀ-ᵿꙀ-ꙮ꙾-ꚗ"
_ALNUM = f"0-9{_LETTER}"
_STEPS = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (rf"([^{_ALNUM}\s.,'`‘’-])", r" \1 "),
        (r"(\D),(\D)", r"\1 , \2"),
        (r"(\d),(\D)", r"\1 , \2"),
        (r"(\D),(\d)", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–", "-"),
        ("--", "-"),
        (f"([{_ALNUM}.])-([{_ALNUM}])", r"\1 \2"),
        (f"([^{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([^{_ALNUM}])'([{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([{_LETTER}])", r"\1 '\2"),
        (r"(\d)'s", r"\1 's"),
        (r"\.{2,}", r" \g<0> "),
    )
]
_PLAIN = re.compile("[a-z0-9 ]*")
_HAS_LETTER = re.compile(f"[{_LETTER}]")
_WORD = re.compile(r"\S+", re.ASCII)
_WIDE_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")


def words_of(tokens: str, prefixes: Mapping[str, bool]) -> list[str]:
    if _PLAIN.fullmatch(tokens):
        return tokens.split()
    line = f" {tokens} "
    for pattern, replacement in _STEPS:
        line = pattern.sub(replacement, line)
    words = _WORD.findall(line)
    pairs = zip(words, [*words[1:], ""], strict=False)
    line = " ".join(_settle_period(word, following, prefixes) for word, following in pairs)
    return _WORD.findall(_WIDE_SPACE.sub(" ", line).lower())


def _settle_period(word: str, following: str, prefixes: Mapping[str, bool]) -> str:
    rest = word[:-1]
    if not word.endswith(".") or not rest.strip("."):
        return word
    if "." in rest and _HAS_LETTER.search(rest):
        return word.replace(".", "")
    is_prefix = rest in prefixes and (not prefixes[rest] or "0" <= following[:1] <= "9")
    return word if is_prefix or "a" <= following[:1] <= "z" else f"{rest} ."
