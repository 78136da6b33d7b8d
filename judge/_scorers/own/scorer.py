"""Runs a user's function as a scorer. Whatever it raises or returns, at most one record fails."""

from __future__ import annotations

import asyncio
import inspect
import numbers
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from judge._core import (
    FLAG_FALSE,
    FLAG_TRUE,
    LARGEST,
    MEAN,
    RATE,
    FlagRule,
    Invalid,
    Measure,
    Message,
    Prompt,
    Record,
    RecordError,
    Reply,
    Score,
    is_blank,
    log,
)
from judge._core.errors import described
from judge._core.measure import digits_for
from judge._core.messages import ROLES, last_user_turn
from judge._core.rows import ScoreRow, Span, VoteRow
from judge._core.thinking import after_thinking
from judge._core.threads import Threads
from judge._json import Json
from judge._models.config import TEMPERATURE, JudgeConfig, Sampler
from judge._models.function import called, contained
from judge._records.names import ALIASES
from judge._records.values import plain
from judge._rubric import ScorerRef
from judge._rubric.front_matter import checked_params
from judge._rubric.parsers.base import whole_text
from judge._rubric.rubric import OPTIONS, VERDICT_ALONE
from judge._scorers.base import ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.judged import votes
from judge._scorers.judged.votes import Vote, Voting
from judge._scorers.own.declared import Declared, Messages
from judge._scorers.own.fingerprint import fingerprint


class Asking:
    def __init__(
        self, record: Record, context: Context, judges: JudgeConfig, defaults: Json, place: int, vote: int
    ) -> None:
        """`place` is the judge's among the models, and `defaults` are its request settings."""
        self._record, self._context, self._judges = record, context, judges
        self._defaults, self._place, self._vote = defaults, place, vote
        self._texts: list[str | None] = []
        self._interruption: Exception | None = None
        self.model = judges.models[place].label
        self.fell_back = False

    async def ask(
        self, prompt: Messages, parse: Callable[[str], Any] = str, *, images: bool = False, **params: Any
    ) -> Any:
        """As `judge.AsyncAsk`."""
        params = checked_params(params)
        limit = self._judges.max_tokens or params.get("max_tokens")
        reads_cut_off = bool(limit and limit <= VERDICT_ALONE)
        sampler = self._judges.samplers(self._defaults | params, reads_cut_off)[self._place]

        def read(reply: Reply) -> tuple[str, Any]:
            _, text = after_thinking(whole_text(reply, reads_cut_off))
            if not text.strip():
                raise Invalid("the reply was empty")
            try:
                return text, contained(lambda: parse(text))
            except Exception as error:  # the user's code
                raise Invalid(
                    f"the reply {text.strip()[-80:]!r} was not parsed: {described(error)}"
                ) from None

        asked, turn = self._prompt(prompt, images), len(self._texts)
        self._texts.append(None)  # in the order of asking
        try:
            answer = await self._context.ask(asked, read, sampler=sampler, vote=self._vote)
        except Exception as error:
            self._interruption = self._interruption or error
            raise
        if answer.verdict is None:
            raise RecordError(answer.reason)
        if answer.fallback:
            self.model, self.fell_back = answer.model, True
        self._texts[turn], parsed = answer.verdict
        return parsed

    def for_any_thread(self) -> Callable[..., Any]:
        """`ask` as the scorer gets it: to be awaited on the engine's loop, and blocking in any other thread.

        Where it is called decides, since a decorator can hide that a function is `async`.
        """
        loop, thread = asyncio.get_running_loop(), threading.get_ident()

        def ask(*args: Any, **kwargs: Any) -> Any:
            asked = self.ask(*args, **kwargs)
            if threading.get_ident() == thread:
                return asked
            return asyncio.run_coroutine_threadsafe(asked, loop).result()

        return ask

    def raise_interruption(self) -> None:
        """What stops the run or defers the record is not the user's function's to catch."""
        if self._interruption:
            raise self._interruption

    def said(self) -> str | None:
        return "\n\n".join(filter(None, self._texts)) or None

    def _prompt(self, given: Messages, images: bool) -> Prompt:
        turns = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
        for turn in turns or [{}]:
            if (
                not isinstance(turn, Mapping)
                or turn.get("role") not in ROLES
                or not isinstance(turn.get("content"), str)
            ):
                raise RecordError(
                    "ask() takes a text, or a list of messages with a `role` and text as `content`"
                )
        messages = [Message(turn["role"], plain(turn["content"])) for turn in turns]
        if images:
            place = last_user_turn(messages)
            messages[place] = replace(messages[place], images=self._record.images())
            if not messages[place].images:
                raise RecordError("the record has no `image`")
        return Prompt(tuple(messages), name="ask")


_MOST_THREADS = 256
"""For a plain function that asks the judge, and so spends its time waiting."""
_OURS = {*ScoreRow.__annotations__, "evidence"}
_threads: weakref.WeakValueDictionary[int, Threads] = weakref.WeakValueDictionary()


def _only_thread(function: Callable[..., Any]) -> Threads:
    """That of a function, or of a method's object, whatever its options. So it need not be thread-safe."""
    return _threads.setdefault(id(getattr(function, "__self__", function)), Threads(1, "judge-scorer"))


class FunctionScorer:
    def __init__(self, ref: ScorerRef, setup: Setup, own: Declared[..., Any]) -> None:
        self._own, name, judges = own, ref.renamed(own.name), setup.judges
        self._asks, defaults = _parameters(own.function, ref)
        options = (*OPTIONS, *(votes.OPTIONS if self._asks else ()), *defaults)
        ref.allow(*options)
        given = {key: _option(ref, key, default) for key, default in defaults.items() if key in ref.options}
        self._function = partial(own.function, **given)
        self._is_async = any(map(inspect.iscoroutinefunction, (own.function, type(own.function).__call__)))
        self._threads = Threads(_MOST_THREADS, "judge-scorer") if self._asks else _only_thread(own.function)

        ref = replace(ref, options={key: value for key, value in ref.options.items() if key not in defaults})
        self._rule = _flag_rule(ref, own)
        metrics = (MEAN, RATE) if self._rule else (MEAN,)
        digits = digits_for(own.range) if own.range else 3
        measure = Measure(name, metrics, ref.better() or own.better, own.range, digits, self._rule)
        version = [f"{name}#{fingerprint(own.function)}"]
        if own.version:
            version.append(str(own.version))
        if self._rule:
            version.append(f"flag{self._rule}")
        if own.range:
            version.append("range={:g}..{:g}".format(*own.range))
        if own.better:
            version.append(f"better={own.better}")

        count, share = votes.votes_and_share(ref, judges)
        self._defaults = {"temperature": TEMPERATURE if count > 1 else 0}
        self._judges = judges
        self._voting = Voting(judges.samplers(self._defaults) if self._asks else [], range(count), share)
        if self._asks:
            version.append(self._voting.cite(judges, self._defaults))
        self.info = ScorerInfo(
            about=(inspect.getdoc(own.function) or "").partition("\n")[0],
            needs=tuple((field,) for field in own.needs),
            options=tuple(dict.fromkeys(options)),
            name=name,
            ref=ref.text,
            version=" ".join(version),
            measures=tuple(self._voting.measures(measure)),
            cautions=tuple(self._voting.cautions(name, False)) if self._asks else (),
            asks_judge=self._asks,
            is_users_code=True,
            reads_errors=True,
        )

    async def score(self, record: Record, context: Context) -> Score:
        for field in self._own.needs:
            value = record.get(field)
            if value is None or (is_blank(value) and field != "response"):
                raise RecordError(f"the record has no `{field}`")
        if not self._asks:
            return await self._call(record)
        outcomes: dict[tuple[int, int], Score] = {}

        async def cast(sampler: Sampler, number: int) -> list[Vote]:
            place = self._voting.samplers.index(sampler)
            asking = Asking(record, context, self._judges, self._defaults, place, number)
            score = await self._call(record, asking.for_any_thread())
            asking.raise_interruption()
            outcomes[number, place] = score
            return [Vote(score.value, score.flag, score.reason, _vote_row(score, asking))]

        [combined] = await self._voting.poll(cast)
        scores = [outcomes[key] for key in sorted(outcomes)]
        if 2 * sum(score.status == "skipped" for score in scores) > len(scores) or len(scores) == 1:
            first = next((score for score in scores if score.status == "skipped"), scores[0])
            return replace(first, votes=combined.votes)
        return combined

    async def _call(self, record: Record, *ask: Callable[..., Any]) -> Score:
        fields = plain(record.fields) | {"id": record.id}  # a copy, which the function may change
        has_begun = False

        def call() -> Any:
            nonlocal has_begun
            has_begun = True
            return self._function(fields, *ask)

        try:
            return self._checked(await called(call, None if self._is_async else self._threads))
        except asyncio.CancelledError:
            if has_begun and not (self._asks or self._is_async):
                log.info("%s had not finished record %s.", self.info.name, record.id)
            raise
        except KeyError as error:
            return Score.failed(f"{described(error)}; the record has {', '.join(fields)[:200]}")
        except Exception as error:
            return Score.failed(described(error))

    def _checked(self, result: Any) -> Score:
        """The function's result as a score that can be stored. Raises RecordError."""
        score = result if isinstance(result, Score) else Score("ok", result)
        details = plain(score.details or {})
        if taken := sorted(_OURS & details.keys()):
            raise RecordError(f"the score's details cannot have the key `{taken[0]}`; rename it")
        spans = [_span(span) for span in score.spans]
        reason = None if score.reason is None else plain(str(score.reason))
        kept = replace(score, reason=reason, votes=(), spans=plain(spans), details=details or None)
        if score.status in ("failed", "skipped"):
            return replace(kept, value=None, flag=None, reason=reason or "the scorer gave no reason")
        if score.status != "ok":
            raise RecordError(f"a score's status is ok, failed or skipped, not {score.status!r:.40}")
        value = _number(score.value, self._own.range)
        if self._rule is None:
            if score.flag is not None:
                raise RecordError(
                    "the score has a flag, so say in judge.scorer(flag=...) which values are flagged"
                )
            return replace(kept, value=value)
        return replace(
            kept, value=value, flag=self._rule.flags(value) if score.flag is None else bool(score.flag)
        )


def _span(given: Span) -> Span:
    span: Span = {"start": int(given["start"]), "end": int(given["end"]), "label": str(given["label"])}
    if given.get("probability") is not None:
        span["probability"] = _number(given["probability"], (0, 1))
    if given.get("reasoning"):
        span["reasoning"] = str(given["reasoning"])
    if evidence := given.get("evidence"):
        span["evidence"] = [
            {"chunk": int(e["chunk"]), "start": int(e["start"]), "end": int(e["end"])} for e in evidence
        ]
    return span


def _number(result: Any, ends: tuple[float, float] | None) -> float:
    if getattr(result, "shape", None) == ():  # a number of numpy or torch
        result = result.item()
    if result is None:
        raise RecordError(
            "the scorer returned None; to leave a record out, return judge.Score.skipped(REASON)"
        )
    if not isinstance(result, numbers.Real | Decimal):
        shown = f"the text {result[:40]!r}" if isinstance(result, str) else f"a {type(result).__name__}"
        raise RecordError(f"the scorer returned {shown}, not a number")
    value = float(result)
    if not abs(value) < LARGEST:
        raise RecordError(f"the scorer returned {value}, not a finite number of ordinary size")
    if ends and not ends[0] <= value <= ends[1]:
        raise RecordError(f"the scorer returned {value:g}, outside its range of {ends[0]:g} to {ends[1]:g}")
    return value


def _vote_row(score: Score, asking: Asking) -> VoteRow:
    row: VoteRow = {"value": score.value, "reasoning": asking.said(), "model": asking.model}
    if score.value is None:
        row["reason"] = score.reason or ""
    elif asking.fell_back:
        row["fallback"] = True
    return row


def _parameters(function: Callable[..., Any], ref: ScorerRef) -> tuple[bool, Json]:
    """Whether it takes `ask`, and its options with their defaults."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some compiled callables have no signature
        return False, {}
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    asks = len(named) > 1 and named[1].name == "ask"
    wanted = [p for place, p in enumerate(named) if p.default is p.empty or (asks and place < 2)]
    if not parameters or len(wanted) > 2 or any(p.kind is p.KEYWORD_ONLY for p in wanted):
        raise ref.error("a scorer takes `record`, or `record` and `ask`. Give any other parameter a default.")
    if len(wanted) == 2 and wanted[1].name in ALIASES:
        raise ref.error(
            f'a scorer gets the whole record, so read record["{wanted[1].name}"]. A second parameter is `ask`.'
        )
    return len(wanted) == 2, {
        p.name: p.default for p in named[max(1, len(wanted)) :] if p.default is not p.empty
    }


def _option(ref: ScorerRef, key: str, default: Any) -> Any:
    value = ref.like(key, default)
    return int(value) if type(default) is int and isinstance(value, float) and value.is_integer() else value


def _flag_rule(ref: ScorerRef, own: Declared[..., Any]) -> FlagRule | None:
    if "flag" in ref.options:
        flag = ref.flag()
        if isinstance(flag, FlagRule):
            return flag
        return FLAG_TRUE if flag else FLAG_FALSE
    threshold = ref.number("threshold")
    return own.flag if threshold is None else FlagRule(">=", threshold)
