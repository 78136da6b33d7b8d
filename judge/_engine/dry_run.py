"""A dry run: the usual work, with a model that takes note of each request and answers none."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from judge._core import Deferred, Image, Model, Reply, Request, Score, arg
from judge._core.errors import printable
from judge._core.text import dollars
from judge._engine.executor import Executor
from judge._engine.models import Models
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.layers.budget import Account
from judge._models.openai.dialect import Dialect, chat_message
from judge._models.prices import BATCH, REPLY_TOKENS, asked_tier, estimate_tokens
from judge._models.spec import ModelSpec
from judge._scorers.suite import PENDING

_MOST_SHOWN = 12


@dataclass(frozen=True)
class Plan:
    """What a run would do. Tokens and cost are estimates.

    Attributes:
        records: How many records there are.
        calls: How many requests would be sent, before any re-ask.
        cache_hits: How many replies the cache already holds.
        prompt_tokens: The tokens that would be sent.
        completion_tokens: The tokens that would come back.
        cost: In dollars; None where a price is unknown.
        problems: Why judgments would fail or be skipped before any request, and how many.
        prompt: The first request of each rubric in full, as text.
        requests: The same requests as JSON bodies, with a digest in the place of each image.
        measured: For how many of the calls the reply's length is that of cached replies, and not a guess.
    """

    records: int
    calls: int
    cache_hits: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    problems: dict[str, int]
    prompt: str | None
    requests: tuple[Json, ...] = ()
    measured: int = 0

    def __str__(self) -> str:
        cost = (
            f"unknown; give {arg('price', 'IN,OUT')}" if self.cost is None else f"about {dollars(self.cost)}"
        )
        lines = [
            "Dry run: nothing was sent or written.",
            f"  records     {self.records:,}",
            f"  calls       {self.calls:,}",
            f"  cache hits  {self.cache_hits:,}",
            f"  tokens      about {self.prompt_tokens:,} in, {self.completion_tokens:,} out",
            f"  cost        {cost}",
            *(f"  no call     {count:,}: {reason}" for reason, count in self.problems.items()),
            self._assumed(),
        ]
        return printable("\n".join(lines if self.prompt is None else [*lines, "", self.prompt]), lines=True)

    def _assumed(self) -> str:
        guess = f"up to {REPLY_TOKENS} tokens a reply. Hidden reasoning and re-asks cost more."
        if not self.measured:
            return f"This assumes {guess}"
        cached = "as long as the cached ones of the same judge and rubric"
        if self.measured == self.calls:
            return f"Replies are taken to be {cached}. Re-asks cost more."
        return f"{self.measured:,} replies are taken to be {cached}. For the others, this assumes {guess}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class DryRun(Executor):
    def __init__(self, models: Models, judges: JudgeConfig) -> None:
        super().__init__(models)
        self.workers = 1
        self._specs = {spec.label: spec for spec in judges.everyone}
        self._batched = {spec.label for spec in judges.models} if models.config.batch else set()
        self._records = self._hits = 0
        self._asked: set[int] = set()
        self._first: dict[tuple[str, str], Request] = {}
        self._tokens: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._cached: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """For each rubric and model, as `_tokens` is: the cached replies that state their tokens, and those."""
        self._wanted = ("", "")
        self._problems: Counter[str] = Counter()

    def model(self, spec: ModelSpec) -> Model:
        return self._note

    def on_request(self, request: Request) -> None:
        self._wanted = request.prompt.name, request.model
        self._first.setdefault(self._wanted, request)

    def on_hit(self, reply: Reply) -> None:
        """A vote's stored replies are read straight after `on_request` has heard of it."""
        self._hits += 1
        if reply.usage and "completion_tokens" in reply.usage and not reply.error:
            self._cached[self._wanted].update(replies=1, tokens=reply.usage["completion_tokens"])

    async def _note(self, request: Request) -> Reply:
        if (name := hash(request.key)) not in self._asked:
            self._asked.add(name)
            prompt, completion = estimate_tokens(request)
            counts = self._tokens[request.prompt.name, request.model]
            counts.update(calls=1, prompt_tokens=prompt, completion_tokens=completion)
        raise Deferred

    def count(self, scores: Iterable[Score]) -> None:
        """Takes one record's scores."""
        self._records += 1
        for score in scores:
            if score.status != "ok" and not score.votes and score is not PENDING:
                self._problems[f"{score.status}, {score.reason}"] += 1

    def _accounts(self) -> dict[Account, Counter[str]]:
        """The tokens of each model, with replies of the mean length of its cached ones where it has any."""
        accounts: defaultdict[Account, Counter[str]] = defaultdict(Counter)
        for (rubric, model), noted in self._tokens.items():
            counts = noted.copy()
            if cached := self._cached.get((rubric, model)):
                counts["completion_tokens"] = round(counts["calls"] * cached["tokens"] / cached["replies"])
                counts["measured"] = counts["calls"]
            tier = BATCH if model in self._batched else asked_tier(self._first[rubric, model])
            accounts[model, tier].update(counts)
        return accounts

    def plan(self) -> Plan:
        accounts = self._accounts()
        total = sum(accounts.values(), Counter[str]())
        firsts = list(self._first.values())[:_MOST_SHOWN]
        bodies = [self._body(request) for request in firsts]
        shown, last = [], None
        for request, body in zip(firsts, bodies, strict=True):
            # A panel's judges mostly read the same messages, which are then shown once.
            repeats = (request.prompt.name, body["messages"]) == last
            shown.append(
                f"=== {request.prompt.name} ===\n{as_shown(body | {'messages': []} if repeats else body)}"
            )
            last = request.prompt.name, body["messages"]
        return Plan(
            self._records,
            len(self._asked),
            self._hits,
            total["prompt_tokens"],
            total["completion_tokens"],
            self.models.ledger.dollars(accounts),
            dict(self._problems.most_common(5)),
            "\n\n".join(shown) or None,
            tuple(bodies),
            total["measured"],
        )

    def _body(self, request: Request) -> Json:
        spec = self._specs.get(request.model) or ModelSpec.named(request.model)
        return first_body(request, spec, self.models.host(spec))


def first_body(request: Request, spec: ModelSpec, host: str = "") -> Json:
    """What a model is sent before its server has refused anything, with digests in the place of images."""
    messages = tuple(
        replace(
            message, images=tuple(Image(image.digest, partial(str, image.digest)) for image in message.images)
        )
        for message in request.prompt.messages
    )
    if spec.kind in ("local", "classifier"):
        return {"model": spec.name, "messages": [chat_message(message) for message in messages]}
    return Dialect(spec.name, host).body(replace(request, prompt=replace(request.prompt, messages=messages)))


def as_shown(body: Json) -> str:
    """A request's settings on one line, and then each message as the model reads it."""
    settings = {name: value for name, value in body.items() if name != "messages"}
    turns = [json.dumps(settings, ensure_ascii=False)]
    for message in body["messages"]:
        content = message["content"]
        if not isinstance(content, str):
            content = "\n".join(part.get("text", "[image]") for part in content)
        turns.append(f"--- {message['role']} ---\n{content}")
    return "\n\n".join(turns)
