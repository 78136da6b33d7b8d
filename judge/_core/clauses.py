"""Cuts a sentence wherever a claim could end and a courtesy begin."""

from __future__ import annotations

import re

CLAUSE = "clause"
"""The role of each message in a request that asks a classifier about a sentence's clauses."""
CONJUNCTION = r"(?:and|but|so|although|though|while|because)"
_CUT = re.compile(
    rf"""(?<=[,;:)]\ ) | (?<=\ [-–]\ ) | (?<=—)(?!\ ) | (?<=—\ ) | (?<=\ )(?=\()
    | (?<=\ )(?<!\band\ )(?<!\bbut\ )(?<!\beven\ )(?={CONJUNCTION}\ )""",
    re.VERBOSE,
)


def clauses(sentence: str) -> list[str]:
    """Joined, they are the sentence. A comma ends a clause, and a conjunction opens one."""
    return [clause for clause in _CUT.split(sentence) if clause]
