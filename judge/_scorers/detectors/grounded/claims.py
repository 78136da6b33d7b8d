"""What each sentence of a response asserts, without its remarks on the sources and the conversation."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from judge._core.sentences import sentences

_SOURCE = (
    r"(?:passages?|documents?|sources?|context|articles?|texts?|excerpts?|chunks?|(?:search )?results|data"
    r"|information|records?|knowledge base)"
)
_THE_SOURCE = (
    rf"(?:(?:the|these|this|their|our|my|your) )?(?:(?:given|provided|retrieved|above|available|structured) ){{0,2}}"
    rf"{_SOURCE}(?: [0-9]+(?:(?:,| and|, and) [0-9]+)*)?(?: (?:given|provided|above|I found))?"
)
_CITATION = re.compile(
    rf"\s*(?:[(\[](?:see |from )?{_SOURCE}:? ?[0-9][^)\]]{{0,40}}[)\]]|\[\^?[0-9][0-9, ]*\]|【[^】]*】)", re.I
)
_ATTRIBUTION = re.compile(
    rf"\b(?:based on|according to|as (?:\w+ )?in) {_THE_SOURCE}(?: (?:in|from) {_THE_SOURCE})?\b,?\s*"
    rf"|^{_THE_SOURCE}(?: also)? (?:state|say|mention|note|suggest|indicate|explain|show)s?(?: that)?\s+"
    rf"|^{_SOURCE} [0-9]+:\s*",
    re.I,
)
_CONNECTIVE = re.compile(
    r"^(?:(?:however|additionally|also|overall|therefore|furthermore|moreover|finally|so|sure|certainly"
    r"|unfortunately|of course|in (?:addition|summary|conclusion)|for example|on the other hand),\s+"
    r"|it (?:appears|seems) that\s+|(?:please )?note that\s+)+",
    re.I,
)
_MARKUP = re.compile(r"\*\*|__|`")
_COURTESY = re.compile(
    r"(?:sure|certainly|of course|ok(?:ay)?|hello|hi|thanks|thank you|you(?:'re| are) welcome|(?:great|good) question"
    r"|(?:I'm |I am )?sorry|I apologi[sz]e|good luck|enjoy)(?: \w+){0,2}\W*$"
    r"|(?:I )?hope (?:this|that) helps|(?:please )?let me know|feel free to|please (?:provide|clarify)"
    r"|if you (?:have|need) (?:any )?(?:more|further|other)|(?:I'd be |I'm |I am )?(?:happy|glad) to help"
    r"|I can (?:\w+ly )?(?:help|answer)",
    re.I,
)
_NO_ANSWER = re.compile(
    r"\bunable to (?:answer|find|determine|provide)|\bI (?:do not|don't) (?:know|have (?:\w+ ){0,2}information)"
    r"|\bI (?:cannot|can't|could not|couldn't|did not|didn't) (?:answer|find|determine|say|tell|confirm|help|provide)"
    rf"|\b{_SOURCE}(?: \w+)? (?:do|does|did)(?: not|n't) (?:\w+ly )?"
    r"(?:say|mention|provide|specify|contain|include|state|give|cover|address)"
    r"|\b(?:not|n't) (?:provide|contain|include|give) (?:\w+ ){0,2}information"
    rf"|\bnone of {_THE_SOURCE}"
    r"|\bno (?:\w+ )?(?:information|mention) (?:is |was )?(?:of|about|on|regarding|provided|available)"
    rf"|\bnot (?:\w+ly )?(?:mentioned|provided|stated|specified|explained|given) in {_THE_SOURCE}",
    re.I,
)
_YES_OR_NO = re.compile(r"\W*(?:yes|no)\W*", re.I)
_CONTRAST = re.compile(r", but |; |, although |, though ")
_ANNOUNCES = re.compile(r"\bhere(?:'s| is| are)\b|\bfollow", re.I)
_HEADING_WORDS = 8
_BARE_WORDS = 3


@dataclass(frozen=True, slots=True)
class Claim:
    """A sentence of the response, by its offsets, and the text that is checked for it."""

    start: int
    end: int
    text: str


def claims(response: str, question: str = "") -> list[Claim]:
    """Leaves out questions, courtesies, headings, lead-ins, and admissions that the answer is not known."""
    found = [Claim(start, end, _asserted(response[start:end])) for start, end in sentences(response)]
    found = [claim for claim in found if any(map(str.isalnum, claim.text))]
    if len(found) == 1 and len(found[0].text.split()) <= _BARE_WORDS and (asked := sentences(question)):
        # A bare answer such as "1931" states nothing without its question, which may follow pasted text.
        start, end = asked[-1]
        return [replace(found[0], text=f"{question[start:end]} {found[0].text}")]
    return found


def is_yes_or_no(text: str) -> bool:
    return _YES_OR_NO.fullmatch(text) is not None


def _asserted(sentence: str) -> str:
    text = " ".join(_CITATION.sub("", _MARKUP.sub("", sentence)).replace("’", "'").split())
    if text.endswith(("?", "？")) or is_yes_or_no(text):
        return ""
    if text.endswith(":") and (_ANNOUNCES.search(text) or len(text.split()) <= _HEADING_WORDS):
        return ""
    clauses = _CONTRAST.split(text)
    stated = [clause for clause in clauses if not (_NO_ANSWER.search(clause) or _COURTESY.match(clause))]
    if len(stated) < len(clauses):
        text = "; ".join(stated)
    text = _CONNECTIVE.sub("", _ATTRIBUTION.sub("", _CONNECTIVE.sub("", text)))
    return text[:1].upper() + text[1:]
