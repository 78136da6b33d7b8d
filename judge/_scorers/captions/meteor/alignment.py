"""Chooses matches that share no word, by METEOR's beam search. A better search would give other scores."""

from __future__ import annotations

from collections import Counter
from operator import itemgetter
from typing import Any

from judge._scorers.captions.meteor.matching import EXACT, Match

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
