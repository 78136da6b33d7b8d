"""An OpenAI-compatible server on loopback that costs so little that a benchmark measures its client.

    python benchmarks/endpoint.py [--latency S] [--rps N] [--faults SHARE] [--thinking BYTES] [--seed N] ...

It prints its base URL, and runs until its standard input closes. It judges nothing: a prompt names its
record as `[record N]`, and the score follows from N. GET /v1/stats gives the counters. Requests that name
no record, such as a client's probes, are answered at once and left out of them, but for the bill.
"""

import argparse
import asyncio
import json
import math
import random
import re
import sys
import time
from collections import Counter

RECORD = re.compile(rb"\[record (\d+)\]")
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
REASONING = "The response was checked against the reference, point by point, and placed on the scale."
UNPAID_FAULTS = ("429", "500", "502", "503", "reset", "half sent", "error in 200", "no choices", "not json")
PAID_FAULTS = ("empty", "null", "refusal", "prose", "cut off", "out of range", "no score", "two verdicts")
"""Completions without a usable verdict, which a provider would charge for."""
BILLED_FAULTS = ("billed without choices", "broken off")
"""Charged for too, though a client has nothing to keep."""
FAULTS = UNPAID_FAULTS + PAID_FAULTS + BILLED_FAULTS
SPELLS = ("503", "queue", "refused", "404", "reset")
"""Outages, and a time in which the server has one slow slot, as Ollama has. They come in this order."""
SLOW = 0.25
"""Seconds for each reply from that slot."""


def score_of(record):
    return 1 + record % 5


def poison_of(record, every):
    """What a record meets at every try, if anything: in each stretch of `every`, a block and some single ones."""
    place = record % every if every else -1
    if every // 2 <= place < every // 2 + 40:
        return "500"
    return {0: "403", 100: "too long", 200: "reset", 300: "403", 400: "hang"}.get(place)


def http(status, body, *headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    kind = "text/html" if isinstance(body, bytes) else "application/json"
    lines = [f"HTTP/1.1 {status} -", f"content-type: {kind}", f"content-length: {len(data)}", *headers]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + data


def error(status, message, *headers):
    kind = "rate_limit_exceeded" if status == 429 else "server_error"
    return http(status, {"error": {"message": message, "type": kind, "code": kind}}, *headers)


def refusal(wait):
    headers = f"retry-after: {math.ceil(wait)}", f"retry-after-ms: {math.ceil(wait * 1000)}"
    return error(429, "Rate limit reached for requests.", *headers)


FIXED = {
    "429": refusal(0.1),
    "500": error(500, "The server had an error."),
    "502": http(502, b"<html><body>Bad Gateway</body></html>"),
    "503": error(503, "The service is unavailable."),
    "reset": b"",
    "half sent": http(200, {"id": "half", "choices": []})[:-10],
    "error in 200": error(200, "The upstream provider failed."),
    "no choices": http(200, {"object": "chat.completion", "choices": []}),
    "403": error(403, "The firewall blocked this request."),
    "404": http(404, b"<html><body>No route to the service</body></html>"),
    "too long": error(400, "This model's maximum context length is 8192 tokens."),
    "not json": http(200, b"<html><body>Back soon</body></html>"),
}


def verdict(request, score):
    """An object in the shape that the request asks for, since each client has its own property names."""
    schema = (request.get("response_format") or {}).get("json_schema", {}).get("schema")
    if not schema:
        return {"reasoning": REASONING, "score": score}
    return {
        name: score if part.get("type") != "string" else str(score) if "enum" in part else REASONING
        for name, part in schema["properties"].items()
    }


def content(request, score, fault):
    if fault in ("null", "refusal"):
        return None
    text = json.dumps(verdict(request, 99 if fault == "out of range" else score))
    match fault:
        case "empty":
            return ""
        case "prose":
            return "On the whole, this seems a fair response."
        case "cut off":
            return text[:40]
        case "no score":
            return json.dumps({"reasoning": REASONING})
        case "two verdicts":
            return f"{text}\n{json.dumps(verdict(request, 1 + score % 5))}"
    return text


class Provider:
    def __init__(self, options):
        self.options = options
        self.counts, self.faults, self.tries, self.verdicts = Counter(), Counter(), Counter(), Counter()
        self.allowance, self.refilled = options.rps, time.monotonic()  # a burst of one second's worth
        self.thinking = "x" * options.thinking
        self.first = self.last = self.slot_free = 0.0
        self.spells, self.spell = [], None
        self.refuse_connections = None

    def stats(self):
        names = (
            "requests",
            "refused",
            "paid",
            "verdicts",
            "bytes_received",
            "prompt_tokens",
            "completion_tokens",
        )
        return {name: self.counts[name] for name in names} | {
            "answered": len(self.verdicts),
            "repeated": self.counts["verdicts"] - len(self.verdicts),
            "connections": self.counts["connections"] - 1,  # without the one that asks
            "seconds": self.last - self.first,  # from the first request to the last reply
            "faults": self.faults,
            "spells": self.spells,
            "spell": self.spell,
            "queued": max(0, self.slot_free - time.monotonic()),  # seconds
        }

    def wait_for_turn(self, now):
        """Seconds until the rate limit would admit a request; 0 if it admits this one."""
        if not (rps := self.options.rps):
            return 0
        self.allowance, self.refilled = min(rps, self.allowance + (now - self.refilled) * rps), now
        if self.allowance < 1:
            return (1 - self.allowance) / rps + 0.05
        self.allowance -= 1
        return 0

    def fault_for(self, record):
        """Depends on the seed, the record and its number of tries, and not on the order of arrival."""
        if poison := poison_of(record, self.options.poison_every):
            return poison
        if not (self.options.faults or self.options.refusals):
            return None
        self.tries[record] += 1
        dice = random.Random(f"{self.options.seed}/{record}/{self.tries[record]}")
        if self.options.refusals and dice.random() < self.options.refusals:
            return "refused"
        if dice.random() >= self.options.faults:
            return None
        self.faults[fault := dice.choice(FAULTS)] += 1
        return fault

    def begin_spell_if_due(self):
        every, seconds = self.options.spell_every, self.options.spell
        if every and not self.spell and len(self.verdicts) >= every * (len(self.spells) + 1):
            self.spell = SPELLS[len(self.spells) % len(SPELLS)]
            self.spells.append(self.spell)
            asyncio.get_running_loop().call_later(seconds, setattr, self, "spell", None)
            if self.spell == "refused":
                self.refuse_connections(seconds)

    def answer(self, body):
        """The response, the seconds until it is due, and whether the connection then breaks."""
        if self.spell not in (None, "queue"):
            return FIXED.get(self.spell, b""), 0, self.spell in ("reset", "refused")
        if not (named := RECORD.search(body)):
            return self.completion(body, 1, None), 0, False
        record, now, latency = int(named[1]), time.monotonic(), self.options.latency
        self.first = self.first or now
        self.counts["requests"] += 1
        self.counts["bytes_received"] += len(body)
        if wait := self.wait_for_turn(now):
            self.counts["refused"] += 1
            return refusal(wait), 0, False
        if (fault := self.fault_for(record)) == "refused":
            self.counts["refused"] += 1
            return refusal(1), 0, False
        if fault == "hang":
            return b"", 3600, True
        if self.spell or self.slot_free > now:
            self.slot_free = max(self.slot_free, now) + (SLOW if self.spell else 0)
            latency += self.slot_free - now
        self.last = now + latency
        if fault in FIXED:
            return FIXED[fault], latency, fault in ("reset", "half sent")
        self.counts["paid"] += fault not in BILLED_FAULTS
        if not fault:
            self.counts["verdicts"] += 1
            self.verdicts[record] += 1
            self.begin_spell_if_due()
        return self.completion(body, score_of(record), fault), latency, False

    def completion(self, body, score, fault):
        request = json.loads(body)
        message = {"role": "assistant", "content": content(request, score, fault)}
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        if self.thinking:
            message["reasoning_content"] = self.thinking
        finish = {"cut off": "length", "broken off": "error"}.get(fault, "stop")
        choice = {"index": 0, "message": message, "finish_reason": finish}
        tokens = min(len(body) // 4, 2000)  # an image's bytes are not tokens
        self.counts["prompt_tokens"] += tokens
        self.counts["completion_tokens"] += 30
        reply = {
            "id": f"chatcmpl-{self.counts['paid']}",
            "object": "chat.completion",
            "created": 0,
            "model": request.get("model"),
            "choices": [] if fault == "billed without choices" else [choice],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 30, "total_tokens": tokens + 30},
        }
        return http(200, reply)


class Connection(asyncio.Protocol):
    """As much of HTTP/1.1 as the clients need: keep-alive, and bodies with a content-length."""

    def __init__(self, provider):
        self.provider, self.buffer = provider, bytearray()

    def connection_made(self, transport):
        self.transport = transport
        self.provider.counts["connections"] += 1

    def connection_lost(self, _):
        self.provider.counts["connections"] -= 1

    def data_received(self, data):
        self.buffer += data
        while (blank := self.buffer.find(b"\r\n\r\n")) >= 0:
            length = LENGTH.search(self.buffer, 0, blank)
            end = blank + 4 + (int(length[1]) if length else 0)
            if len(self.buffer) < end:
                return
            request, self.buffer = self.buffer[:end], self.buffer[end:]
            self.route(request[:blank], request[blank + 4 :])

    def route(self, head, body):
        if head.startswith(b"GET /v1/stats "):
            self.send(http(200, self.provider.stats()))
        elif head.startswith(b"POST /v1/chat/completions ") and body:
            response, delay, breaks = self.provider.answer(body)
            if delay:
                asyncio.get_running_loop().call_later(delay, self.send, response, breaks)
            else:
                self.send(response, breaks)
        else:
            self.send(error(404, "There is no such route."))

    def send(self, response, breaks=False):
        if not self.transport.is_closing():
            self.transport.write(response)
        if breaks:
            self.transport.abort()


async def serve(options):
    provider, loop = Provider(options), asyncio.get_running_loop()
    server, port = None, 0

    async def listen(after=0):
        nonlocal server, port
        await asyncio.sleep(after)
        server = await loop.create_server(lambda: Connection(provider), "127.0.0.1", port, backlog=2048)
        port = server.sockets[0].getsockname()[1]

    def refuse_connections(seconds):
        server.close()
        provider.reopening = loop.create_task(listen(seconds))

    provider.refuse_connections = refuse_connections
    await listen()
    print(f"http://127.0.0.1:{port}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # so that it never outlives the benchmark


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--latency", type=float, default=0, help="seconds that a reply takes")
    parser.add_argument("--rps", type=float, default=0, help="requests a second; more get HTTP 429")
    parser.add_argument("--faults", type=float, default=0, help="share of requests that meet a passing fault")
    parser.add_argument("--refusals", type=float, default=0, help="share that get 429 with Retry-After: 1")
    parser.add_argument("--poison-every", type=int, default=0, help="45 in so many records always fail")
    parser.add_argument("--spell-every", type=int, default=0, help="verdicts between outages or queues")
    parser.add_argument("--spell", type=float, default=10, help="seconds that each lasts")
    parser.add_argument("--thinking", type=int, default=0, help="bytes of thinking in each reply")
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(serve(parser.parse_args()))
