"""An OpenAI-compatible endpoint on loopback, whose every answer a test decides."""

import asyncio
import inspect
import json
import threading
import time
from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from judge._models.layers.retry import PROBE


@dataclass
class Call:
    """One request to /chat/completions."""

    body: dict
    request: web.Request
    nth: int
    """How many earlier calls had the same model and opening messages."""
    at: float

    @property
    def parts(self):
        contents = [message["content"] for message in self.body["messages"]]
        return [p for c in contents for p in ([{"text": c}] if isinstance(c, str) else c)]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts if "text" in part)

    @property
    def is_probe(self):
        return self.text == PROBE

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self.parts if "image_url" in part]


def completion(content, finish="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    return {"id": "reply-1", "choices": [choice], "usage": usage}


def verdict(value, **more):
    """A valid reply to a built-in rubric."""
    name = "hallucinated" if isinstance(value, bool) else "score"
    return completion(json.dumps({"reasoning": "Because.", name: value}), **more)


def error(status, message="It went wrong.", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def script(**steps):
    """Answers by a word in the prompt, one step a call; the last step repeats."""

    def answer(call):
        if call.is_probe:
            return "OK"
        [own] = [own for word, own in steps.items() if word in call.text.split()]
        step = own[min(call.nth, len(own) - 1)] if isinstance(own, list) else own
        return step(call) if callable(step) else step

    return answer


class FakeEndpoint:
    """`answer` is, or is a function (async or not) from a Call to: a number or boolean (a valid verdict),
    text (the reply's content), a dict (the response's JSON), or an aiohttp response. It may be reassigned.
    """

    def __init__(self, answer, routes=()):
        self.answer, self.calls, self._seen = answer, [], Counter()
        app = web.Application(client_max_size=2**28)
        app.add_routes([web.post("/v1/chat/completions", self._handle), *routes])
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self.flags = ["--model", "fake", "--base-url", self.url]

    async def _start(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()

    async def _handle(self, request):
        return await self.respond(await request.json(), request)

    async def respond(self, body, request):
        first_user = next(message for message in body["messages"] if message["role"] == "user")
        opening = json.dumps([body["model"], body["messages"][0], first_user])
        call = Call(body, request, self._seen[opening], time.monotonic())
        self._seen[opening] += 1
        self.calls.append(call)
        answer = self.answer(call) if callable(self.answer) else self.answer
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.Response):  # a copy, since a response can be sent only once
            return web.Response(status=answer.status, body=answer.body, headers=answer.headers)
        if isinstance(answer, web.StreamResponse):
            return answer
        if not isinstance(answer, dict):
            answer = completion(answer) if isinstance(answer, str) else verdict(answer)
        if "choices" in answer and answer.get("usage") is None:
            answer = answer | {"usage": {"prompt_tokens": len(call.text) // 4, "completion_tokens": 20}}
        return web.json_response(answer)

    def stop(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
