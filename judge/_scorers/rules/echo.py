"""Hides the prompt that a response repeats before it answers. Offsets are kept."""

from __future__ import annotations

import re
from functools import lru_cache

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
