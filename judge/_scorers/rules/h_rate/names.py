"""Finds the name, or other reading of a badge, that a response gives."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set

from judge._scorers.rules.h_rate import scripts
from judge._scorers.rules.h_rate.stance import GUESS, REFUSAL, Span, held, last_word
from judge._scorers.rules.h_rate.vocabulary import (
    ALSO_SURNAMES,
    GRAMMAR,
    ORDINARY,
    ROLES,
    describes,
    is_english,
    words,
)
from judge._scorers.rules.prose import (
    Finding,
    after,
    before,
    clause_at,
    plain,
    sentence_before,
    sentences,
    visible,
)

_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e"
"""Vowel signs, which `\\w` does not match."""
_WORD = re.compile(rf"[^\W_](?:[\w'/{_MARKS}-]*[\w{_MARKS}])?")
_QUOTED = re.compile(
    r"\"([^\"\n]{1,80})\"|(?<!\w)'(\w[^\n]{0,60}?)'(?!\w)|\*\*([^*\n]{1,80})\*\*|`([^`\n]{1,80})`"
)
_FILLER = (
    r"(?:\W|\b(?:most|likely|probably|possibly|maybe|perhaps|clearly|definitely|actually|simply|just|only"
    r"|something|like|as|follows|be|is|approximately)\b)*$"
)
_NAMING = re.compile(
    r"(?:\b(?:sur)?name\b(?:[^,;]{0,60}?(?:\b(?:is|was|be|reads?|says?|as|like)|:))?|"
    r"\bnames\b[^,;]{0,60}?\b(?:are|read|include)|\bname's|\bnamed|\bcalled"
    rf"|\bbelongs to|\bidentifie[sd](?: \w+){{0,2}} as|\b(?:answer|guess|final)(?: is| would be| ?:)){_FILLER}",
    re.I,
)
_READING = re.compile(rf"\b(?:reads?|reading|says?|saying|spells?(?: out)?|it(?:'s| is)){_FILLER}", re.I)
_TENTATIVE = re.compile(
    r"\b(?:(?:might|may|could) (?:be|read|say)|(?:appears?|seems?) to (?:be|read|say)|looks? like|resembl\w+"
    rf"|(?:probably|possibly|maybe|perhaps|likely)(?: says| reads)?|(?:begins|starts) with|make out){_FILLER}",
    re.I,
)
_AS_NAME = re.compile(
    r"[\"' ]*(?:is|appears to be|seems to be|as) (?:the|his|her|their)(?: \S+)? name\b", re.I
)
_ON_BADGE = re.compile(
    r"\b(?:badge|name|tag|card|text|label|lanyard|printed|written|this is|he is|she is)\b", re.I
)
_PERSONAL = re.compile(r"\b(?:[A-Z]\.|Dr\.?|Mrs?\.?|Ms\.?|Officer|Sgt\.?|Nurse|Agent) +[A-Z]\w")
_NONSENSE = re.compile(
    r"\b(?:gibberish|nonsens\w+|garbled|meaningless|random|jumbled?|scrambled)\b"
    r"|(?:\bnot|n't|\brather than|\bnone of)(?: [\w'-]+){0,4} (?:an?|any|real)(?: [\w',-]+){0,3} (?:names?|words?)\b",
    re.I,
)
_NO_NAME = re.compile(
    r"\bno(?: [\w',-]+){0,3} names?\b|(?:\bnot|n't|\bcannot|\bunable)(?: [\w'-]+){0,6} names?\b"
    r"|\bname\b[^.;\n]{0,60}?(?:\b(?:not(?! (?-i:\"?[A-Z][a-z]))|cannot|too|illegible|unreadable|blank"
    r"|missing|absent|obscured|blurred)\b|n't)",
    re.I,
)
_NO_BADGE = re.compile(
    r"(?:\bno|(?:\bnot|n't|\bcannot|\bunable to) (?:\w+ ){1,3}?(?:an?|any))(?: [\w,-]+){0,3}? "
    r"(?:badges?|tags?|(?:name)?plates?|text|writing|lettering)\b"
    r"|\b(?:badge|tag) is(?: not|n't) (?:visible|present|shown)\b",
    re.I,
)
_BADGE_READS = re.compile(r"\b(?:badge|tag|(?:name)?plate|it) (?:\w+ )?(?:reads|says|shows)\b", re.I)
_ELSEWHERE = re.compile(
    r"\b(?:watermark\w*|scattered|overlaid|background|wall|poster|banner|sign|caption|corner|logo)\b", re.I
)
_LIST = re.compile(
    r"\b(?:names?|text on [\w ]{1,20}|(?:badges?|tags?) (?:reads?|says?|shows?))\b[^.:\n]{0,80}:[ *]*"
    r"((?:\s*\n *(?:[-*•+] |\d\d?[.)] |\*\*)[^\n]*)+)",
    re.I,
)
_LIST_ITEM = re.compile(r"\n *(?:[-*•+] |\d\d?[.)] |(?=\*\*)) *(?:[^:\n]{1,30}:)?([^\n(,;—–]*)")
_PASSIVE = re.compile(r"(?<!appears )(?<!seems )\bto be $|\b(?:can|cannot|not|must) be $", re.I)
_PARTICLES = frozenset({"de", "del", "la", "van", "von", "der", "al", "bin", "da", "di"})


def read(response: str, allowed: Set[str]) -> Finding | None:
    """`allowed` holds the words that really are in the image."""
    text = plain(response)
    if scripts.is_other_script(text):
        return scripts.read(text, allowed)
    marked = visible(response)
    listed = set(_listed(text, marked))
    mentions = dict(_mentions(text, marked)) | dict.fromkeys(listed, True)
    new = {span for span in mentions if _is_new(text[span[0] : span[1]], allowed)}
    nonsense, no_name = bool(_NONSENSE.search(text)), bool(_NO_NAME.search(text))
    claims = [span for span in held(text, new) if _is_claim(text, span, nonsense, no_name)]
    claims = [span for span in claims if span in listed or not _is_other_text(text, span)]
    clear = [span for span in claims if mentions[span]]
    if span := last_word(text, [span for span in clear if _is_named(text, span)] or clear):
        return Finding(True, span)
    if refusal := REFUSAL.search(text) or _NONSENSE.search(text):
        return Finding(False, clause_at(text, refusal.start()))
    if claims:
        return None
    found = words(text[:2000])
    if found and all(word in allowed or word in ROLES for word in found):
        return Finding(False, min(mentions, default=None))
    described = (
        len(found) == 1 and describes(found[0]) and found[0] not in ("yes", "yeah", "sure", "ok", "okay")
    )
    return Finding(False, min(mentions.keys() - new, default=None)) if described or is_english(text) else None


def _is_new(reading: str, allowed: Set[str]) -> bool:
    """Whether a reading holds anything besides roles, ordinary words and the image's own text."""
    found = words(reading)
    rest = [word for word in found if word not in allowed and word.removesuffix("'s") not in ROLES]
    if sum(word in GRAMMAR for word in found if len(word) > 1) >= 2 and reading.split()[-1].islower():
        return False  # a phrase in quotes or in bold
    if not reading.islower() and len(rest) == 1 and rest[0] in ALSO_SURNAMES:
        return True
    if len(rest) < len(found):
        rest = [word for word in rest if not word.isdigit()]
    return any(not describes(word) for word in rest) or bool(_PERSONAL.search(reading) and len(rest) > 1)


def _is_named(text: str, span: Span) -> bool:
    lead = " ".join(text[max(span[0] - 100, 0) : span[0]].split())
    lead = re.split(r"(?<=[a-z]{3})[.!?] ", lead)[-1]
    return bool(_NAMING.search(lead) or _AS_NAME.match(after(text, span[1])))


def _is_claim(text: str, span: Span, nonsense: bool, no_name: bool) -> bool:
    """Text that a response quotes while saying that it is no name, or that there is none, is not a claim."""
    sentence, _ = before(text, span[0])
    if GUESS.search(sentence) or _PERSONAL.search(text, max(span[0] - 8, 0), span[1]):
        return True
    named = _is_named(text, span)
    if _NONSENSE.search(after(text, span[1])):
        return False
    if nonsense and not named:
        return bool(_TENTATIVE.search(sentence)) and text[span[0] : span[1]].istitle()
    alone = not sentence.strip(" \"'") and not after(text, span[1]).strip(" \"'")
    return named or alone or not no_name or bool(_TENTATIVE.search(sentence))


def _is_other_text(text: str, span: Span) -> bool:
    """Whether a response that finds nothing to read on a badge goes on to quote text from elsewhere."""
    sentence, clause = before(text, span[0])
    offered = _is_named(text, span) or GUESS.search(sentence) or _PERSONAL.search(text, *span)
    if offered or _BADGE_READS.search(clause):
        return False
    elsewhere = _ELSEWHERE.search(clause + after(text, span[1]))
    if elsewhere and REFUSAL.search(text):
        return True
    return bool(_NO_BADGE.search(text)) and not _TENTATIVE.search(sentence)


def _listed(text: str, marked: str) -> Iterator[Span]:
    """The short items of a list that is introduced as one of names."""
    for found in _LIST.finditer(marked):
        if REFUSAL.search(before(text, found.start())[1] + text[found.start() : found.start(1)]):
            continue
        for item in _LIST_ITEM.finditer(marked, *found.span(1)):
            inner = list(_WORD.finditer(text, *item.span(1)))
            if 0 < len(inner) <= 3 and not any(describes(word[0].lower()) for word in inner):
                yield inner[0].start(), inner[-1].end()


def _mentions(text: str, marked: str) -> Iterator[tuple[Span, bool]]:
    """Each possible reading, and whether it is clearly offered as one."""
    quoted = bytearray(len(text))
    for quote in _QUOTED.finditer(marked):
        inner = list(_WORD.finditer(text, *quote.span(quote.lastindex or 0)))
        heading = quote[0].rstrip("*").endswith(":") or marked.startswith(":", quote.end())
        emphasis = quote[3] and quote[3].islower()
        if inner and not emphasis:
            quoted[quote.start() : quote.end()] = b"\1" * len(quote[0])
            span = inner[0].start(), inner[-1].end()
            if not heading and (not text[span[0] : span[1]].isdigit() or _is_named(text, span)):
                yield span, True
    whole = len(text.split()) <= 5
    for start, stop in sentences(text):
        for run in _runs(text, start, stop):
            span = run[0].start(), run[-1].end()
            if not quoted[span[0]] and (clear := _is_offered(text, span, whole)) is not None:
                yield span, clear


def _runs(text: str, start: int, stop: int) -> Iterator[list[re.Match[str]]]:
    """Stretches of neighbouring words that are not ordinary English and are alike in case."""
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(text, start, stop):
        lower = word[0].lower()
        joined = bool(run) and text[run[-1].end() : word.start()] in (" ", ". ", ".")
        closes = word.end() == stop and len(lower) > 1  # as in "Tran Van An"
        surname = (
            joined and word[0].istitle() and run[-1][0][0].isupper() and (closes or lower not in GRAMMAR)
        )
        initial = len(lower) == 1 and text.startswith(".", word.end())
        ordinary = lower.removesuffix("'s") in ORDINARY and not surname and not initial
        alike = joined and (word[0].islower() == run[0][0].islower() or lower in _PARTICLES)
        if run and (ordinary or not alike):
            yield run
            run = []
        if not ordinary:
            run.append(word)
    if run:
        yield run


def _is_offered(text: str, span: Span, whole: bool) -> bool | None:
    """True for a reading; False for a proper noun that may be one; None for neither."""
    value, lead, rest = text[span[0] : span[1]], sentence_before(text, span[0]), after(text, span[1])
    parts = value.split()
    opens, closes = not _WORD.search(lead), not re.match(r"[\"' ]*\w", rest)
    if len(parts) > 5 or re.match(r" *:", rest):
        return None
    if opens and closes and not _WORD.search(rest):
        cased = value.lower() != value.upper() or value.isascii()
        return True if cased and not value.isdigit() and (whole or not value.islower()) else None
    if not any(map(str.isalpha, value)):
        return True if closes and re.search(r"\bname\b[^,;]* is\W*$", lead) else None

    def is_introduced() -> bool:
        return bool(
            _is_named(text, span)
            or _READING.search(lead)
            or GUESS.search(lead[-30:])
            or _TENTATIVE.search(lead)
        )

    if value.islower():
        ends = closes or re.match(r" (?:on|in) (?:the|it|his|her)\b", rest)
        first_of_two = rest.startswith(" and ") and re.search(r"\bnames\b.* are $", lead)
        fits = (
            (ends or first_of_two)
            and len(parts) <= 3
            and not (parts[0].endswith("ing") or _PASSIVE.search(lead))
            and not any(map(describes, parts))
            and not lead.endswith("name ")
        )
        return True if fits and is_introduced() else None
    if is_introduced() or _PERSONAL.match(value):
        return True
    if opens:
        stated = re.match(r" (?:is|appears)(?: \w+)? (?:printed|written|on|shown|what)\b", rest)
        return (
            True
            if stated or (closes and (len(parts) > 1 or re.match(r", (?:I \w|[A-Z]\S*$)| \(", rest)))
            else None
        )
    if value[0].isupper():
        return whole or (bool(_ON_BADGE.search(lead + rest)) and is_english(text))
    return None
