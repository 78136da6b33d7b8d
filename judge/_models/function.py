"""Models that are Python code: the user's callable, and the stub, a test double whose scores mean nothing."""

from __future__ import annotations

import asyncio
import inspect
import zlib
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


NOTICE = "STUB: made up by the test judge; not a judgment."


class Stub:
    """A judge for your own tests: `judge.run(records, "h-score", model=judge.Stub(4))`.

    `script` is a verdict (`4`, `True`), a list of verdicts (one for each vote), a mapping from text in the
    prompt to either of those, or a function from the prompt's text to either. In place of a verdict,
    `bytes` are sent as the raw reply, an exception fails the vote, and None gives an arbitrary verdict.
    A scripted stub is never cached. `prompts` lists what it was asked.

    Args:
        script: What it answers. Without one, its verdicts are arbitrary.
    """

    def __init__(self, script: Mapping[str, Any] | Callable[[str], Any] | Any = None) -> None:
        self._script = script
        self.prompts: list[str] = []

    def _step(self, request: Request) -> Any:
        step, text = self._script, request.prompt.messages[-1].text
        self.prompts.append(text)
        if isinstance(step, Mapping):
            step = next((value for part, value in step.items() if part in text), None)
        elif callable(step):
            step = step(text)
        return step[request.vote % len(step)] if isinstance(step, list | tuple) and step else step

    async def __call__(self, request: Request) -> Reply:
        return await stub(request, self._step(request))


async def stub(request: Request, step: Any = None) -> Reply:
    """Answers with `step`, or else with a valid verdict that follows from the request's digest."""
    prompt = request.prompt
    if isinstance(step, BaseException):
        return Reply(request.key, request.model, error=str(step) or type(step).__name__)
    if isinstance(step, bytes):
        text = step.decode()
    elif prompt.write_reply is None:
        text = NOTICE if step is None else str(step)
    else:
        text = prompt.write_reply(step, zlib.crc32(request.key.encode()), NOTICE)
    certain = [(text, [(text, 0.0)])] if request.params.get("logprobs") else None
    return Reply(request.key, request.model, text, logprobs=certain)
