"""What the rules share about English prose. Every step keeps offsets, so that a span points into the response."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from judge._core.thinking import blank_out, thinking_spans

_ALIKE = str.maketrans("‘’ʼ“”„«»「」：，。\u00a0\u202f\r\t", '\'\'\'""""""":,.    ')
_MARKUP = re.compile(r"[*_`#]+|\\(?:boxed|text|textbf)\b|[{}$]|</?[a-z|_]{1,20}>|<\|\w{1,20}\|>")

_ABBREVIATIONS = "".join(
    rf"(?<!\b{short})" for short in ("[A-Z]", "[Dd]r", "[Mm][rs]", "Mrs", "Sgt", "Lt", "e.g")
)
_SENTENCE_END = re.compile(
    # A run of dots is tried from its first, or from its second where the first ends an abbreviation.
    rf"(?=[\n!?.])(?:\n|[!?]+|(?<!\.\.){_ABBREVIATIONS}\.++[\"')]?(?= |$))"
)
_CLAUSE_END = re.compile(
    r"[;—–]|,(?!\d)| - |\.\.\.|…|\b(?:but|however|although|though|yet|so|because|while|whereas|except)\b",
    re.I,
)

_SPACES = re.compile("  +")
_LINE_BREAK = re.compile(r"[\w,] {0,4}\n {0,8}(?=\w)(?!\w+(?: \w+)? ?:|\d+[.)] )")
_DANGLING = re.compile(
    r"(?:^| )(?:an?|the|any|of|in|and|or|but|(?:[Tt]here (?:is|are)|see) no)$|^(?:I|There)$"
)
_ENDS_IN_VERDICT = re.compile(
    r"(?:[:,.?]|\b(?:answer is|say)) *(?:yes|no|present|absent|true|false)$|\byes$", re.I
)

NEGATION = re.compile(
    r"\b(?:no|not|never|none|nothing|neither|nor|cannot|without|unable|impossible|lacks?|lacking"
    r"|(?:ca|do|does|is|are|wo)nt)\b|n't\b",
    re.I,
)
CORRECTION = re.compile(
    r"\b(?:wait|correction|scratch that|i was wrong|my mistake|i take that back|on reflection"
    r"|(?:on|upon|after) (?:a )?(?:second|closer|further) \w+|looking (?:again|closer|more closely))\b"
    r"|(?:^|(?<=[.!?,;\n—])|\bbut) {0,3}actually\b",
    re.I,
)
"""Marks the place where a response takes back what it has said."""


@dataclass(frozen=True, slots=True)
class Finding:
    """What a rule decided, and the characters of the response that it rests on."""

    yes: bool
    span: tuple[int, int] | None = None


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def visible(response: str) -> str:
    """The response with plain punctuation, and spaces in place of its thinking."""
    return blank_out(response, thinking_spans(response, mentions=True)).translate(_ALIKE)


def plain(response: str) -> str:
    """As `visible`, with spaces in place of markup too."""
    return _MARKUP.sub(_blank, _unwrapped(visible(response)))


def _unwrapped(text: str) -> str:
    """With a space for each line break that falls inside a sentence."""

    def joined(found: re.Match[str]) -> str:
        line = text[max(found.start() - 40, 0) : found.start() + 1].rpartition("\n")[2].strip()
        goes_on = text[found.end()].islower() and " " in line and not _ENDS_IN_VERDICT.search(line)
        return found[0].replace("\n", " ") if goes_on or _DANGLING.search(line) else found[0]

    return _LINE_BREAK.sub(joined, text) if "\n" in text else text


def _pieces(ends: re.Pattern[str], text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    for end in ends.finditer(text, start, stop):
        yield start, end.start()
        start = end.end()
    yield start, stop


def trimmed(text: str, start: int, stop: int) -> tuple[int, int]:
    piece = text[start:stop]
    return stop - len(piece.lstrip()), start + len(piece.rstrip())


def sentences(text: str) -> Iterator[tuple[int, int]]:
    for piece in _pieces(_SENTENCE_END, text, 0, len(text)):
        start, stop = trimmed(text, *piece)
        if start < stop:
            yield start, stop


def clauses(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    for piece in _pieces(_CLAUSE_END, text, start, stop):
        first, last = trimmed(text, *piece)
        if first < last:
            yield first, last


def clause_at(text: str, at: int) -> tuple[int, int] | None:
    return next((c for sentence in sentences(text) for c in clauses(text, *sentence) if c[1] > at), None)


def before(text: str, at: int, reach: int = 160) -> tuple[str, str]:
    """The part of the sentence, and of the clause, that comes before this offset, with single spaces."""
    sentence = sentence_before(text, at, reach)
    return sentence, _CLAUSE_END.split(sentence)[-1]


def sentence_before(text: str, at: int, reach: int = 160) -> str:
    """The first of those."""
    return _SPACES.sub(" ", _SENTENCE_END.split(text[max(at - reach, 0) : at])[-1])


def after(text: str, at: int, reach: int = 120) -> str:
    """The rest of the sentence, with single spaces."""
    return _SPACES.sub(" ", _SENTENCE_END.split(text[at : at + reach], maxsplit=1)[0])


_PROMPT_OPENS = re.compile(
    r"\s*+(?:<s>|<bos>|<\|begin_of_text\|>)?\s*+(?:\[INST\]|<\|(?:im_start|start_header_id|user|system)\|>"
    r"|<start_of_turn>|(?:#+ *)?(?:user|human|system|instruction|question|q) *[:\n]|A chat between)",
    re.I,
)
_ANSWER_OPENS = re.compile(
    r"\[/INST\]|<\|assistant\|>|(?:<\|im_start\|>|<start_of_turn>)(?:assistant|model)\b"
    r"|assistant<\|end_header_id\|>|\b(?:assistant|gpt) *:|(?<!#)#++ *+response *:|^ *(?:assistant|model) *$",
    re.I | re.M,
)
_ASKER = re.compile(r"\b(?:user|human) *:\s*(?:<image>\s*)?$", re.I)
"""Before the question's own words it marks a chat template, whatever that begins with."""
_ANSWERED = re.compile(r"\b(?:a|answer) *:", re.I)
_LEFT_OVER = re.compile(
    r"(?:<[^<>\s]{1,24}>|\[/?INST\]|\b(?:question|q|prompt|user|human|assistant|answer)\b|[\W_])*+", re.I
)
_WORDS = re.compile(r"\w+")
_REACH = 20_000
"""How far into a response an echo is looked for."""


def without_echo(response: str, question: str) -> str:
    """The response, with spaces in place of a chat template's prompt and of the question's own words.

    Args:
        response: What the model wrote.
        question: What it was asked; empty if that is not known.
    """
    echoes = _echoes(response, question) if question and len(response) > 8 else []
    turn = _ANSWER_OPENS.search(response, 0, _REACH) if echoes or _PROMPT_OPENS.match(response) else None
    if turn and not _ANSWERED.search(response, 0, turn.start()):
        before = response[: echoes[0][0]] if echoes else None
        repeated = before is not None and (_LEFT_OVER.fullmatch(before) or _ASKER.search(before[-40:]))
        if repeated or _PROMPT_OPENS.match(response):
            echoes.append((0, turn.end()))
    for start, stop in echoes:
        response = response[:start] + " " * (stop - start - 1) + "\n" + response[stop:]
    return response


def is_only_echo(response: str, rest: str) -> bool:
    """Whether `rest`, which `without_echo` left of the response, holds no answer."""
    return rest != response and bool(_LEFT_OVER.fullmatch(rest))


@lru_cache(maxsize=256)
def _phrases(question: str) -> list[str]:
    """The words of the whole question, then of each of its sentences that asks something."""
    question = question.replace("<image>", " ")
    wholes = [question, *re.findall(r"(?:^|(?<=[.!?\n]))[^.!?\n]*\?", question)]
    found = (" ".join(_WORDS.findall(whole)).lower() for whole in wholes)
    return [phrase for phrase in dict.fromkeys(found) if phrase.count(" ") >= 2]


def _echoes(response: str, question: str) -> list[tuple[int, int]]:
    """Where the response repeats the first of the question's phrases that it repeats at all."""
    said = " ".join(_WORDS.findall(response, 0, _REACH)).lower()
    for phrase in _phrases(question[:_REACH]):
        if phrase in said:
            pattern = r"\b" + r"\W+".join(map(re.escape, phrase.split())) + r"\b[?.]?"
            return [found.span() for found in re.finditer(pattern, response[:_REACH], re.I)][:10]
    return []
