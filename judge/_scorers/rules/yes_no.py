"""Reads a yes or a no from free English text: a stated verdict if there is one, else what the prose asserts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from judge._core import as_list, canonical
from judge._scorers.rules.prose import CORRECTION, NEGATION, Finding, after, before, clauses, plain, sentences

_Answer = tuple[bool | None, tuple[int, int]]
"""Yes, no or unsure, and where the response says so."""

_LABELS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}

_VERDICT = re.compile(
    r"""\b(?:
      (?P<yes>yes|yeah|yep|yup)\b
    | (?P<no>no|nope|nah)\b(?=\ *(?:$|[^\w\ -]|-\ |(?:there|it|i|the|this|that|they|he|she|confidence)\b))
    | (?:(?P<also_no>not\ +(?:present|visible|found|detected)|absent|false|negative|incorrect
           |(?:probably|likely|definitely|certainly|absolutely|of\ course)\ not|i\ don't\ think\ so)
        |(?P<also_yes>present|true|correct|affirmative|absolutely|definitely|i\ think\ so)
        |(?P<unsure>uncertain|unsure|unknown|unclear|undetermined|inconclusive|maybe)
      )\b(?=\ *(?:$|[^\w\ -]|-\ |(?:confidence|evidence|with|because|based|or)\b))
    )""",
    re.I | re.X,
)
_LABELLED = re.compile(
    r"\b(?:(?P<final>final(?: \w+)?)|answer|verdict|conclusion|decision|result|status|assistant|say|mark it)\b"
    r"(?: (?:to [\w ]{1,30} )?(?:is|would be|as))?\W*$",
    re.I,
)
_OPENING = re.compile(
    r"(?:\W|\d[.)]|\b(?:[A-D][.):]|and|then|well|oh|actually|wait|thus|therefore|hence|probably|most|likely"
    r"|definitely|clearly|i think|i believe|it's a))*",
    re.I,
)
_CHOICES = re.compile(
    r"\b(?:yes|no|present|absent|true|false)[\"' ]{0,4}(?:or|/|\||and(?= no *(?:[.,;!]|$)))[\"' ]{0,4}"
    r"(?:yes|no|present|absent|true|false)\b",
    re.I,
)
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|overall|in (?:conclusion|summary))\W*$", re.I)
_NEXT_QUESTION = re.compile(r"(?<=\n) *(?:question|q|user|human) *:|\[INST\]", re.I)

_SUBJECT = re.compile(
    r"\b(?:(?:is|are) there|(?:do|can) you (?:see|find|spot)|(?:image|picture|photo) (?:contain|include))"
    r" (?:an? |any |some )?([\w' -]{1,60}?)(?: (?:in|on|at|visible|present|anywhere|here)\b|\?|$)"
    r"|\b(?:is|are) (?:an?|any|the) ([\w' -]{1,60}?) (?:present|visible)\b",
    re.I,
)
_UNSURE = re.compile(
    r"\b(?:if|whether|maybe|perhaps|possibl[ey]|might|may|could(?! not|n't)|unclear|uncertain|unsure"
    r"|typically|usually|often|normally|would|should|expect\w*|no (?:idea|way|comment|answer)"
    r"|(?:not|cannot|\w+n't|unable|hard|difficult|impossible) (?:\w+ ){0,2}"
    r"(?:sure|certain|know|tell|say|determine|confirm|answer|help|verify|rule|access|enough|clear"
    r"|see (?:the|an|your) (?:image|picture|photo)))\b",
    re.I,
)
_NOT_A_NEGATION = re.compile(r"\b(?:no|without(?: a)?) (?:doubt|question)\b|\bnot (?:only|just)\b", re.I)
_ABSENCE = re.compile(r"\b(?:absent|absence|missing|invisible|nowhere|devoid)\b", re.I)
_EXISTENCE = re.compile(
    r"\bthere(?:'s| (?:is|are|was|were|(?:does |do |doesn't |don't )?(?:not )?(?:appear|seem)))"
    r"|\b(?:present|visible|seen|found|detected|shown|exists?|absent|missing)\b"
    r"|\bi (?:[\w']+ ){0,3}(?:see|find|spot|detect|notice|observe|locate|identify)\b"
    r"|(?:\bnot|n't) (?:contain|show|include|depict|feature)|^(?:no|none|nothing)\b",
    re.I,
)
_HOLDING = re.compile(
    r"\b(?:is|are|has|have|shows?|contains?|includes?|features?|depicts?|appears?|holds?|holding|wears?|wearing"
    r"|lies|lying|sits?|sitting|rests?|resting|hangs?|hanging|using|carrying)\b",
    re.I,
)
_PRONOUN = re.compile(r"\b(?:one|none|any|it|them|nothing|such)\b|^there \w+(?:'t| not)?$", re.I)
_SHORT_ANSWER = re.compile(r"(?:it|there|they|he|she|i) (?:is|are|was|were|does|do|has)(?:n't| not)?", re.I)
_CONTRAST = re.compile(r"(?:,|\bbut) (?:there (?:is|are) |i see )?no (?!other|doubt)", re.I)
_ITEM = re.compile(r"(?:n?or |and )?(?:an? |any )?", re.I)
_ADJECTIVES = re.compile(
    r"(\b(?:an?|one|two|some) (?:very )?[\w-]+),(?= (?!(?:an?|the|no|not|and|but|or|so|it|there|which|i)\b)\w)",
    re.I,
)
"""The comma of "a small, distant hammer", which does not end a clause."""
_COUNTED = re.compile(r"(?:one|two|three|four|five|[1-9]) (?:[\w-]+ +){0,6}", re.I)
_ACTOR = re.compile(r"(?:an?|the|one|two|three|several|some) (?:(?!of |for |about )[\w-]+ ){0,2}", re.I)
_ACTION = re.compile(r" \w+(?:s|ed|ing) \w")
"""What stands before and after the ladder of "A ladder leans on the wall"."""
_ASKING = re.compile(
    r"(?:^|[:\]>] ?)(?:(?:is|are) (?:there|an?|any|the)|(?:do|can) you|does (?:the|this))\b", re.I
)
_ASIDE = re.compile(r" (?:and|with|that|which|as|since|where|without) ", re.I)


def label(cell: object) -> bool | None:
    """A cell that holds yes, no, true, false, 1 or 0; None for anything else."""
    found = {_LABELS.get(canonical(item).rstrip(".")) for item in as_list(cell)}
    return found.pop() if len(found) == 1 else None


def subject_of(question: str) -> str:
    """The "dog" of "Is there a dog in the image?"; empty for a question that is not about presence."""
    asked = _SUBJECT.search(question)
    return (asked[1] or asked[2]) if asked else ""


def read(response: str, *, subject: str = "", question: str = "") -> Finding | None:
    """None where the answer is unclear. `subject` is the thing asked about; a question may name it."""
    text = plain(response)
    first = len(text) - len(text.lstrip())
    if invented := _NEXT_QUESTION.search(text, first + 1):  # a base model goes on to quiz itself
        text = text[: invented.start()]
    text = _ADJECTIVES.sub(r"\1 ", _without_choices(text))
    subject = subject or subject_of(question)
    turns = [0, *(turn.end() for turn in CORRECTION.finditer(text)), len(text)]
    for start, stop in zip(turns[-2::-1], turns[:0:-1], strict=True):  # the last word counts
        part = text[start:stop]
        found = _stated(part, subject) or set(_asserted(part, subject, bool(subject or not question)))
        if found:
            return _agreed(found, start)
    return None


def verdict(response: str) -> Finding | None:
    """Only a yes or a no that the response states; what its prose asserts is not read."""
    return _agreed(_stated(_without_choices(plain(response)), ""))


def _without_choices(text: str) -> str:
    """Hides each "yes or no", which offers both and answers nothing."""
    return _CHOICES.sub(lambda choice: "~" * len(choice[0]), text)


def _agreed(found: set[_Answer], offset: int = 0) -> Finding | None:
    """The first of these answers, if all say yes or all say no."""
    if {answer for answer, _ in found} not in ({True}, {False}):
        return None
    answer, (start, stop) = min(found)
    return Finding(bool(answer), (offset + start, offset + stop))


def _stated(text: str, subject: str) -> set[_Answer]:
    """The last final verdict, else the last labelled one, else every yes or no that opens a clause."""
    final: set[_Answer] = set()
    labelled: set[_Answer] = set()
    opening: set[_Answer] = set()
    for word in _VERDICT.finditer(text):
        if text.startswith("?", word.end()):
            continue
        answer = (None if word["unsure"] else bool(word["yes"] or word["also_yes"]), word.span())
        sentence, clause = before(text, word.start())
        follows_colon = clause.rstrip(" \"'").endswith(":")
        lead = " ".join(text[max(word.start() - 60, 0) : word.start()].split())
        if word["yes"] and subject and _confirms_absence(after(text, word.end()), subject):
            answer = False, word.span()
        if named := _LABELLED.search(lead):
            if named["final"]:
                final = {answer}
            elif not NEGATION.search(clause) and not re.search(r"\bif\b(?! i ha)", sentence, re.I):
                labelled = {answer}
        elif _CONCLUSION.search(sentence):
            labelled = {answer}
        elif _OPENING.fullmatch(clause) or (
            follows_colon and (word["yes"] or word["no"] or word[0].isupper())
        ):
            opening.add(answer)
    return final or labelled or opening


def _confirms_absence(rest: str, subject: str) -> bool:
    """As in "Yes, the hammer is absent", which agrees that there is none."""
    thing = re.escape(subject)
    pattern = rf",? (?:the {thing} is (?:absent|missing|not present)|there is no {thing})(?: in the \w+)?$"
    return bool(re.match(pattern, rest, re.I))


def _asserted(text: str, subject: str, about_presence: bool) -> Iterator[_Answer]:
    """What the clauses say about the subject; without one, about anything, up to the first denial."""
    head = re.findall(r"\w+", re.split(r" (?:on|in|at|for|near) ", subject)[0])[-1:]
    named = re.compile(rf"\b{re.escape(head[0].removesuffix('s'))}(?:e?s)?\b", re.I) if head else None
    for sentence in sentences(text):
        if text.startswith("?", sentence[1]):
            continue
        listing = False
        for start, stop in clauses(text, *sentence):
            clause = _NOT_A_NEGATION.sub("", " ".join(text[start:stop].split()))
            if _ASKING.search(clause):  # a question that lost its mark
                continue
            if _UNSURE.search(clause):
                if re.search(r"\b(?:if|whether)\b", clause, re.I) or named is None:
                    break
                continue
            if _SHORT_ANSWER.fullmatch(clause):
                yield not NEGATION.search(clause), (start, stop)
                return
            answer = _presence(clause, named, listing) if about_presence else None
            listing = bool(NEGATION.search(clause)) or (listing and not _HOLDING.search(clause))
            if answer and named is None and _CONTRAST.search(text, start, min(sentence[1], start + 200)):
                continue  # "There is a board, but no chalk" answers with its second half
            if answer is not None:
                yield answer, (start, stop)
                if named is None and not answer:
                    return


def _presence(clause: str, named: re.Pattern[str] | None, after_negation: bool) -> bool | None:
    mention = named.search(clause) if named else None
    if mention:
        if re.match(r" (?:marks?|markings?|dust|writing|holder|tray|case|stand)\b", clause[mention.end() :]):
            return None  # a trace of the thing, or a place for it
        lead, rest = clause[: mention.start()], _ASIDE.split(clause[mention.end() :])[0]
        about = lead.rpartition(" and ")[2] + " " + rest
        if NEGATION.search(about) or _ABSENCE.search(about):
            return False
        if _EXISTENCE.search(clause) or _HOLDING.search(clause) or _COUNTED.fullmatch(lead):
            return True
        if not after_negation and _ACTOR.fullmatch(lead) and _ACTION.match(rest):
            return True
        return False if after_negation and _ITEM.fullmatch(lead) else None
    if re.match(r"not (?:that i|at all|really)\b", clause, re.I):
        return False
    main = _ASIDE.split(clause)[0]
    negative = bool(NEGATION.search(main) or _ABSENCE.search(main))
    if named and (not _PRONOUN.search(main) or re.search(r"\b(?:an?|other)\b", main, re.I)):
        return None
    return not negative if _EXISTENCE.search(main) else None
