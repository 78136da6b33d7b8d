"""An OpenAI-compatible server on loopback that costs so little that a benchmark measures its client.

    python benchmarks/endpoint.py [--latency S] [--rps N] [--faults SHARE] [--thinking BYTES] [--seed N]

It prints its base URL, and runs until its standard input closes. It judges nothing: a prompt names its
record as `[record N]`, and the score follows from N. GET /v1/stats gives the counters. Requests that name
no record, such as a client's probes, are answered at once and left out of them.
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
FAULTS = UNPAID_FAULTS + PAID_FAULTS


def score_of(record):
    return 1 + record % 5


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
        self.first = self.last = 0.0

    def stats(self):
        names = ("requests", "refused", "paid", "verdicts", "bytes_received")
        return {name: self.counts[name] for name in names} | {
            "answered": len(self.verdicts),
            "repeated": self.counts["verdicts"] - len(self.verdicts),
            "connections": self.counts["connections"] - 1,  # without the one that asks
            "seconds": self.last - self.first,  # from the first request to the last reply
            "faults": self.faults,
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
        if not self.options.faults:
            return None
        self.tries[record] += 1
        dice = random.Random(f"{self.options.seed}/{record}/{self.tries[record]}")
        if dice.random() >= self.options.faults:
            return None
        self.faults[fault := dice.choice(FAULTS)] += 1
        return fault

    def answer(self, body):
        """The response, the seconds until it is due, and whether the connection then breaks."""
        if not (named := RECORD.search(body)):
            return self.completion(body, 1, None), 0, False
        record, now, latency = int(named[1]), time.monotonic(), self.options.latency
        self.first = self.first or now
        self.counts["requests"] += 1
        self.counts["bytes_received"] += len(body)
        if wait := self.wait_for_turn(now):
            self.counts["refused"] += 1
            return refusal(wait), 0, False
        self.last = now + latency
        if (fault := self.fault_for(record)) in FIXED:
            return FIXED[fault], latency, fault in ("reset", "half sent")
        self.counts["paid"] += 1
        if not fault:
            self.counts["verdicts"] += 1
            self.verdicts[record] += 1
        return self.completion(body, score_of(record), fault), latency, False

    def completion(self, body, score, fault):
        request = json.loads(body)
        message = {"role": "assistant", "content": content(request, score, fault)}
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        if self.thinking:
            message["reasoning_content"] = self.thinking
        choice = {"index": 0, "message": message, "finish_reason": "length" if fault == "cut off" else "stop"}
        tokens = min(len(body) // 4, 2000)  # an image's bytes are not tokens
        reply = {
            "id": f"chatcmpl-{self.counts['paid']}",
            "object": "chat.completion",
            "created": 0,
            "model": request.get("model"),
            "choices": [choice],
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
    server = await loop.create_server(lambda: Connection(provider), "127.0.0.1", 0, backlog=2048)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # so that it never outlives the benchmark


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--latency", type=float, default=0, help="seconds that a reply takes")
    parser.add_argument("--rps", type=float, default=0, help="requests a second; more get HTTP 429")
    parser.add_argument("--faults", type=float, default=0, help="share of requests that meet a passing fault")
    parser.add_argument("--thinking", type=int, default=0, help="bytes of thinking in each reply")
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(serve(parser.parse_args()))
