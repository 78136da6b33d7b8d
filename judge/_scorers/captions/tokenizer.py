"""Turns a caption into the lower-case tokens that the official COCO scorer compares."""

from __future__ import annotations

import re
from functools import lru_cache

from judge._scorers.captions.characters import outline
from judge._scorers.captions.token_rules import RULES, TWO_WORDS

_PUNCTUATION = frozenset({"", "'", "''", "`", "``", ".", "?", "!", ",", ":", ";", "-", "--", "..."})
_LINE_BREAK = re.compile("[\n\v\f\r\x85\u2028\u2029]")
_PLAIN_WORDS = re.compile(rf"(?:[ \t]+|(?!{TWO_WORDS})[A-Za-z]+,?[ \n]|[.,]\n)+")
"""Most of any caption, and no rule can make anything else of it."""
_SPACES = re.compile(r"[ \t\n\xa0\u2000-\u200a\u3000]+")
_ENDING = 20
_SIGHT = 500
"""How far a rule looks ahead at first, so that a long loop with no spaces does not take quadratic time."""


@lru_cache(maxsize=1 << 15)
def tokenize(caption: str) -> str:
    """Tokens with single spaces between them. A token may hold no-break spaces."""
    text = _LINE_BREAK.sub(" ", caption) + "\n"
    return " ".join(_tokens(text)).rstrip()


def _tokens(text: str) -> list[str]:
    shape, at = outline(text), 0
    tokens: list[str] = []
    while at < len(text):
        if plain := _PLAIN_WORDS.match(shape, at):
            tokens += plain[0].replace(",", "").lower().replace(".", "").split()
            at = plain.end()
        elif at and len(text) - at <= _ENDING:
            return tokens + _ending(text[at:])
        else:
            token, at = _next_token(text, shape, at, _SIGHT)
            tokens += [token.lower()] if token.lower() not in _PUNCTUATION else []
    return tokens


_ending = lru_cache(maxsize=1 << 14)(_tokens)
"""No rule looks back, and captions end alike."""


def _next_token(text: str, shape: str, at: int, sight: int) -> tuple[str, int]:
    """The token that starts here and where it ends. A character that no rule knows gives an empty one."""
    spaces = _SPACES.match(shape, at)
    token, end = "", spaces.end() if spaces else at + 1
    reach = spaces.end() if spaces else at
    for pattern, spell in RULES:
        found = pattern.match(shape, at, at + sight)
        if found and found.end() > reach:
            reach, end = found.end(), found.end(pattern.groups)
            token = spell(text[at:end])
    return _next_token(text, shape, at, sight * 4) if reach > at + sight // 2 else (token, end)
