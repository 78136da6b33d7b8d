"""A Python callable as a model."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from judge._core import RecordError, Reply, Request
from judge._core.errors import described
from judge._core.threads import Threads
from judge._models.openai.dialect import chat_message
from judge._models.openai.endpoint import reply_of


class FunctionModel:
    """Calls `function(messages)`, with the request's settings too if it has parameters for them."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function, self._threads = function, Threads(concurrency, "judge-model")
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some compiled callables have no signature
            parameters = []
        self._takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        self._takes = {parameter.name for parameter in parameters[1:]}

    async def __call__(self, request: Request) -> Reply:
        offered = {**request.params, "max_tokens": request.max_tokens}
        settings = {name: value for name, value in offered.items() if self._takes_all or name in self._takes}
        try:
            messages = [chat_message(message) for message in request.messages()]
            answer = await called(partial(self._function, messages, **settings), self._threads)
            reply = _reply(request, answer)
        except Exception as error:  # the user's code: any error is one failed vote
            return Reply(request.key, request.model, error=described(error))
        reply.dropped = ",".join(name for name in request.params if name not in settings) or None
        return reply


async def called(function: Callable[[], Any], threads: Threads | None) -> Any:
    """Calls the user's code, in a thread if any are given, and awaits what it returns if that can be awaited.

    Whatever that raises comes out as an Exception, be it a panic or an exit. Only Ctrl-C passes as it is.
    """
    try:
        result = (
            await asyncio.wrap_future(threads.submit(partial(contained, function))) if threads else function()
        )
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise RecordError("CancelledError") from None  # of something that the user's code awaited
    except (Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise RecordError(described(error)) from None


def contained(function: Callable[[], Any]) -> Any:
    """Calls it, and makes a RecordError of what a future or a task could not carry."""
    try:
        return function()
    except BaseException as error:
        if isinstance(error, Exception | KeyboardInterrupt) and not isinstance(error, StopIteration):
            raise
        raise RecordError(described(error)) from None


def _reply(request: Request, answer: Any) -> Reply:
    """From text, or from a chat completion as a dict or as an SDK's object."""
    if isinstance(answer, str):
        return reply_of(request, {}, {"message": {"content": answer}})
    completion = answer.model_dump() if hasattr(answer, "model_dump") else answer
    if isinstance(completion, Mapping) and completion.get("choices"):
        return reply_of(request, dict(completion), completion["choices"][0])
    raise RecordError(f"the model's function returned {type(answer).__name__}, not text or a chat completion")
