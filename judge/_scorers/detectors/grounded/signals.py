"""What a claim's words say about it, before any model is asked."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence, Set
from itertools import pairwise

from judge._core.passages import Passage
from judge._scorers.detectors.grounded import words
from judge._scorers.detectors.grounded.evidence import Index, keys_of

_MOST_CLAIMS = 12
"""Few of the responses that the weights were fitted on had more."""
_DENIES = re.compile(r"\b(?:not|no|without|nor|neither|lacks?|never)\b|n't", re.IGNORECASE)


def signals(
    claim: str, index: Index, chosen: Sequence[int], asked: Set[str], claims: int
) -> dict[str, float]:
    """
    Args:
        claim: Its text.
        index: The record's passages.
        chosen: Those that the claim is checked against.
        asked: The words of the question, which are not new.
        claims: How many the response has.
    """
    own, pairs = words.content(claim), list(pairwise(words.stems(claim)))
    new = own - index.vocabulary - asked
    named = {index.passages[place].text for place in chosen if _is_named(index.passages[place], own)}
    return {
        "new_words": math.log1p(len(new)),
        "new_number": any(map(words.is_number, new)),
        "new_name": bool(words.names(claim) & new),
        "copied_pairs": sum(pair in index.word_pairs for pair in pairs) / max(1, len(pairs)),
        "length": math.log1p(len(own)),
        "names_null": "null" in named,
        "affirms_false": "false" in named and not _DENIES.search(claim),
        # Where the model saw most of the context, missing support is not one that the search overlooked.
        "context_seen": len(chosen) / len(index.passages),
        # Tables, records and menus cannot be retold without new words.
        "context_fragments": index.fragments,
        "claims": math.log(min(claims, _MOST_CLAIMS)),
    }


def _is_named(passage: Passage, claim: Set[str]) -> bool:
    """Whether it is a value of JSON, and the claim has the last word of its key."""
    key = " ".join(keys_of(passage)[-1:]).split()
    return bool(key and claim & (words.content(key[-1]) | words.respellings(" ".join(key[-2:]))))
