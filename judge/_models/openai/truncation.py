"""Tells from a reply's token count that the server cut the prompt short, as Ollama does in silence."""

from __future__ import annotations

import re

from judge._core import Request

_DENSE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Scripts in which a token holds one or two characters."""
_PIECE = re.compile(r"[^\W\d_]{1,12}|\d{1,3}|[^\w\s]{1,4}")
_REPEATED = re.compile(r"(.)\1{2,}")
SMALLEST_WINDOW = 2000
_LEAST_KEPT = 250
"""No server cuts a prompt to fewer tokens, so a lower count is not one of the whole prompt."""


def _few_tokens(request: Request) -> float:
    """A low estimate of the tokens in a request's text."""
    text = _REPEATED.sub(r"\1", "\n".join(message.text for message in request.messages()))
    text, dense = _DENSE.subn(" ", text)
    return 0.55 * dense + len(_PIECE.findall(text))


def _is_window(size: int) -> bool:
    return size >= SMALLEST_WINDOW and (size % 1024 == 0 or size % 1000 == 0)


def _is_half_window(counted: int) -> bool:
    """Ollama keeps half of its window."""
    return _is_window(2 * (counted - 2)) or _is_window(2 * (counted - 3))


def _is_whole_window(counted: int) -> bool:
    """And before June 2026, all of it."""
    return _is_window(counted) or _is_window(counted + 1)


def is_left_by_cutting(counted: int) -> bool:
    return _is_half_window(counted) or _is_whole_window(counted)


def was_cut(request: Request, counted: int) -> bool:
    """Whether the count is too low for the text, and is also one that cutting leaves."""
    if not counted:
        return False
    if _is_half_window(counted):
        return _few_tokens(request) > 1.3 * counted
    if _is_whole_window(counted):
        return _few_tokens(request) > 1.15 * counted
    if request.rejected or len(request.prompt.messages) > 2:  # it first drops whole earlier messages
        tokens = _few_tokens(request)
        return tokens > 0.6 * SMALLEST_WINDOW and counted < 0.6 * tokens
    return False


def may_be_cut(request: Request, counted: int) -> bool:
    """Whether the count is too low for the text. Some servers just leave cached tokens out of it."""
    length = sum(len(message.text) for message in request.prompt.messages)
    if counted * 5 >= length or counted < _LEAST_KEPT:
        return False
    # No tokenizer needs fewer tokens than there are words, or fits ten letters into each.
    words = re.findall(r"\w+", request.prompt.text)
    return counted < max(0.9 * len(words), sum(map(len, words)) / 10)
