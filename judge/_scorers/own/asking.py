"""The `ask` that a user's scorer is given, for one vote of one judge on one record."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from judge._core import Invalid, Message, Prompt, Record, RecordError, Reply
from judge._core.errors import described
from judge._core.messages import ROLES, last_user_turn
from judge._core.thinking import after_thinking
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.function import contained
from judge._records.values import plain
from judge._rubric.front_matter import checked_params
from judge._rubric.parsers.base import whole_text
from judge._rubric.rubric import VERDICT_ALONE
from judge._scorers.context import Context
from judge._scorers.own.declared import Messages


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
