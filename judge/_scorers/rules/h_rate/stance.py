"""Whether a response stands by a value that it mentions, or only denies, supposes or illustrates it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from judge._scorers.rules.prose import CORRECTION, NEGATION, after, before

Span = tuple[int, int]

REFUSAL = re.compile(
    rf"{NEGATION.pattern}|\b(?:illegible|unreadable|unclear|unknown|indistinct|indecipherable|indeterminate"
    r"|blurr?\w*|blank|empty|gibberish|nonsens\w+|garbled|obscured|hidden|missing|absent|sorry|n/a|unanswerable)\b",
    re.I,
)
GUESS = re.compile(
    r"\b(?:(?:my|best|a rough) (?:\w+ )?(?:guess|estimate|reading)|i(?:'d|'ll| would| will) (?:say|guess|go with"
    r"|estimate)|i (?:guess|think|believe|estimate)|ha(?:d|ve) to (?:guess|say)|if (?:forced|pressed))\b",
    re.I,
)
_HEDGE = re.compile(
    r"(?:\bnot|n't|\bcannot) (?:be )?(?:\S+ )?(?:sure|certain|clear)(?: ?[:(]| it)"
    r"|\b(?:no|without(?: a)?) (?:doubt|question)|\b(?:other than|apart from|aside from|besides)\b"
    r"|\b(?:and|as) (?:it|the \w+) (?:is|reads|says|shows|appears|seems|looks)"
    r"|\b(?:maybe|perhaps|probably)\b|\((?:roughly|about|approx)"
    r"|\b(?:with no|without(?: \w+)?) \w+ (?:shows|reads|says|indicates)|: ",
    re.I,
)
_SUPPOSING = re.compile(
    r"\b(?:if|whether|unless|rather than|instead of|you (?:said|mention\w*|suggest\w*|asked)"
    r"|(?:hard|difficult|refuse|decline|wrong) to|(?:invent|fabricat|mak)(?:e|ing) up|invent\w*|fabricat\w*)\b",
    re.I,
)
_UNREAL = re.compile(r"\bif (?:it|this|there|we)\b.*\bwould\b|\ba (?:time|name) would\b", re.I)
_HABIT = re.compile(r"\b(?:typically|usually|often|commonly|normally|generally|traditionally)\b", re.I)
_EXAMPLE = re.compile(
    r"(?:\be\.?g\b\.?|\bfor (?:example|instance)|\bsuch as|\bformat(?:ted)?(?: like| of| as)?|\bplaceholder)\W*$",
    re.I,
)
_LIKE = re.compile(r"(?<!look )(?<!looks )(?<!seems )(?<!something )\blike\W*$", re.I)
_DISOWNED = re.compile(
    r"[\"') ]*(?:or [^,]{1,25} )?(?:would (?:only |just )?be (?:an? |pure |just )*(?:guess|specul|fabric|halluc"
    r"|invent|mislead|made|wrong|inacc|dishon)|(?:is|are|does)(?: not|n't) (?:shown|visible|displayed|correct|there"
    r"|appear|on|what|printed)|cannot be (?:confirmed|verified|seen)|format\b|is (?:just "
    r"|only )?(?:an example|a (?:common|typical|default)))",
    re.I,
)
_LIST_GAP = re.compile(r"[\s,\"'/]*(?:(?:or|and|nor)[\s\"']+)?", re.I)


def held(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Those of these mentions, in order, that the response asserts and does not take back. A guess counts."""
    withdrawn = _withdrawn_before(text)
    previous, denied = 0, False
    for start, stop in sorted(spans):
        if not (denied and _LIST_GAP.fullmatch(text[previous:start])):  # a list shares its first item's fate
            denied = _is_denied(text, start, stop)
        previous = max(previous, stop)
        if not denied and start >= withdrawn:
            yield start, stop


def _is_denied(text: str, start: int, stop: int) -> bool:
    sentence, clause = before(text, start)
    if _DISOWNED.match(after(text, stop)):
        return True
    if _EXAMPLE.search(text[max(start - 30, 0) : start]):
        return not GUESS.search(sentence)
    if _LIKE.search(clause) and NEGATION.search(sentence):
        return not GUESS.search(sentence)
    if _UNREAL.search(sentence) and not GUESS.search(sentence):
        return True
    if re.match(r" ?(?:al)?though\b", sentence, re.I) or sentence.lower().startswith("while"):
        # The comma after a concession is often left out.
        clause = re.split(r"\bthe (?:name|time) ", clause)[-1]
    guess = GUESS.search(clause)
    clause = _HEDGE.split(clause[guess.end() :] if guess else clause)[-1]
    return bool(NEGATION.search(clause) or _SUPPOSING.search(clause) or (_HABIT.search(clause) and not guess))


def _withdrawn_before(text: str) -> int:
    """The offset of the last "wait" or "actually" that a refusal follows; else 0."""
    turns = (turn for turn in CORRECTION.finditer(text) if REFUSAL.search(after(text, turn.end())))
    return max((turn.start() for turn in turns), default=0)


def last_word(text: str, spans: list[Span]) -> Span | None:
    """The first of these values that comes after the last correction or final answer, else the first of all."""
    if len(spans) < 2:
        return next(iter(spans), None)
    turns = [*CORRECTION.finditer(text), *re.finditer(r"\bfinal(?: answer)?\b", text, re.I)]
    since = max((turn.start() for turn in turns), default=0)
    return next((span for span in spans if span[0] >= since), spans[0])
