"""Finds the model's answer in a response cell, which may hold an API's whole reply, blocks or thinking."""

import re
from typing import Any

from judge._core import as_list, as_number, as_text
from judge._core.thinking import split_thinking
from judge._records.chat.conversation import Conversation
from judge._records.chat.messages import messages_in
from judge._records.paths import unpacked

_ANSWER_OPENS = re.compile(
    r"(?:\s|<[^<>\s]{1,24}>)*+(?:\[/INST\]|(?:#+ )?(?:assistant|answer|response|model)(?: ?:|\n|<\|end_header_id\|>))",
    re.I,
)


def answer_of(value: Any) -> Any:
    """Text without thinking; None for a request that failed. Any other object is the answer as it stands."""
    while type(value) is list and len(value) == 1 and not isinstance(value[0], dict):
        value = value[0]
    if type(value) is not str or value.startswith(("{", "[")):
        if (messages := messages_in(value, "assistant")) is not None:
            value = Conversation(messages).answer
        elif isinstance(value, int | float):
            value = as_text(value)
        elif isinstance(value, list) and len(value) == 1:
            value = value[0]
    return split_thinking(value)[0] if type(value) is str else None if value == {} else value


def generations(value: Any) -> list[Any]:
    """The texts in a harness's nested lists, in order."""
    if isinstance(value, list):
        return [text for item in value for text in generations(item)]
    return [] if value is None else [value]


def is_likelihood(value: Any) -> bool:
    """Whether a harness's result is pairs of a log-likelihood and whether that choice was the greedy one."""
    items = generations(unpacked(value))
    return (
        len(items) > 1
        and all(as_text(item).lower() in ("true", "false") for item in items[1::2])
        and all(as_number(item) is not None or item == "-inf" for item in items[::2])
    )


def without_prompt(response: str, question: str, context: Any) -> str:
    """The answer of a model that first wrote its whole prompt out, as `transformers` does unless told not to."""
    if len(question.split(None, 4)) < 5 or (start := response.find(question)) < 0:
        return response
    before, after = response[:start], response[start + len(question) :]
    turn = _ANSWER_OPENS.match(after)
    sources = (as_text(chunk) for chunk in as_list(context))
    if turn or (after.startswith("\n") and (not start or any(chunk in before for chunk in sources))):
        return after[turn.end() if turn else 0 :].strip() or response
    return response
