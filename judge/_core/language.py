"""Tells the language of a text."""

from __future__ import annotations

from functools import lru_cache

ENGLISH = "en"
_TELLING, _LOOKED_AT = 20, 2000
"""Characters."""
_MARGIN = 8.0
"""How much likelier than the presumed one another language must be, as a natural logarithm."""


@lru_cache(maxsize=256)
def language_of(text: str, presumed: str = ENGLISH) -> str:
    """Its ISO 639-1 code, which is `presumed` for a text that is too short to tell or holds only names and figures."""
    import py3langid

    words = " ".join(dict.fromkeys(filter(_is_common_word, text[:_LOOKED_AT].split())))
    if words.isascii() and len(words) < _TELLING:
        return presumed
    scores = dict(py3langid.rank(words))
    best = max((code for code in scores if len(code) == len(ENGLISH)), key=scores.__getitem__)
    return best if scores[best] - scores[presumed] > _MARGIN else presumed


def _is_common_word(word: str) -> bool:
    return word[0].isalpha() and word == word.lower() and not any(map(str.isdigit, word))
