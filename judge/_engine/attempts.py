"""Gets one valid answer for one vote: from stored replies, by asking and re-asking, then from the fallback."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from judge._core import Incapable, Invalid, Prompt, Reply, Request, Stopped, log
from judge._core.thinking import has_thinking
from judge._engine.executor import Executor
from judge._models.config import MAX_TOKENS, Sampler
from judge._models.spec import ModelSpec
from judge._scorers.context import Answer

T = TypeVar("T")

NOT_CACHED = "not in the cache, and the run is offline"
_THINKING_TOKENS = 16384
_WORDY_TOKENS = 8192
"""For the one further attempt after a cut-off that shows no thinking."""
_FILTERED = ("content_filter", "safety", "prohibited_content", "blocklist", "recitation", "spii")


class _Vote(Generic[T]):
    """One model's attempts at one vote."""

    def __init__(self, sampler: Sampler, request: Request, parse: Callable[[Reply], T]) -> None:
        self.sampler, self.request, self._parse = sampler, request, parse
        self.answer: Answer[T] = Answer(request.model, NOT_CACHED)

    @property
    def answered(self) -> bool:
        return self.answer.verdict is not None

    @property
    def given_up(self) -> bool:
        """Whether this model has failed for good, in this run or an earlier one."""
        replies = self.answer.replies
        return len(replies) >= self.sampler.attempts or any(
            _is_final(reply) or reply.finish == "length" for reply in replies
        )

    def take(self, reply: Reply, is_new: bool) -> None:
        self.answer.replies.append(reply)
        if reply.error is not None:
            self.answer.reason = reply.error
            return
        try:
            self.answer.verdict = self._parse(reply)
        except Invalid as invalid:
            if is_new and isinstance(invalid, Incapable):
                raise Stopped(
                    f"`{reply.model}` cannot judge by this rubric: {invalid}. Name a model and a server that give "
                    "them, or take `logprobs = true` out of the rubric."
                ) from None
            self.answer.reason = str(invalid)


class Attempts:
    """Without an executor, as in a replay, it only reads stored replies. `stored` gives a model's reply by its key.

    `session` names the run or the call, whose own failed attempts are not repeated.
    """

    def __init__(
        self,
        stored: Callable[[ModelSpec | None, str], Reply | None],
        executor: Executor | None = None,
        session: str = "",
    ) -> None:
        self._stored, self._executor, self._session = stored, executor, session

    def stored(self, key: str) -> Reply | None:
        """In a replay, what a scorer has kept that is no model's reply."""
        return self._stored(None, key)

    async def ask(
        self, prompt: Prompt, parse: Callable[[Reply], T], *, sampler: Sampler, vote: int = 0
    ) -> Answer[T]:
        """Stored attempts are read before anything is asked, so a vote that the model or its fallback has
        validly answered is never paid for again, and an offline run follows the same path. The fallback has a
        say, even a stored one, only once the model has failed for good.
        """
        first = self._from_store(sampler, prompt, parse, vote)
        if first.answered:
            return first.answer
        fallback, spare = sampler.fallback, None
        if fallback and first.given_up:
            spare = self._from_store(fallback, prompt, parse, vote)
        if spare is None or not spare.answered:
            await self._from_model(first)
            if first.answered or fallback is None or not first.given_up:
                return first.answer
            spare = spare or self._from_store(fallback, prompt, parse, vote)
            await self._from_model(spare)
        return replace(
            spare.answer,
            replies=[*first.answer.replies, *spare.answer.replies],
            fallback=spare.answered,
            reason=f"{first.answer.reason}; then the fallback: {spare.answer.reason}",
        )

    def _from_store(
        self, sampler: Sampler, prompt: Prompt, parse: Callable[[Reply], T], number: int
    ) -> _Vote[T]:
        request = sampler.request(prompt, number)
        request.session = self._session
        if request.tiered and self._stored(sampler.model, f"{request.tiered}/{request.vote}/0"):
            request.digest = request.tiered
        if self._executor:
            self._executor.on_request(request)
        vote, prefix = _Vote(sampler, request, parse), f"{request.digest}/{request.vote}/"
        while not vote.answered and (
            reply := self._stored(sampler.model, f"{prefix}{len(vote.answer.replies)}")
        ):
            if self._executor:
                self._executor.on_hit(reply)
            vote.take(reply, is_new=reply.session == self._session)
        return vote

    async def _from_model(self, vote: _Vote[T]) -> None:
        if (
            vote.answered
            or self._executor is None
            or (model := self._executor.model(vote.sampler.model)) is None
        ):
            return
        own = [reply for reply in vote.answer.replies if reply.session == self._session]
        limit = 0
        while not vote.answered and len(own) < vote.sampler.attempts and not (own and _is_final(own[-1])):
            request = _next_request(vote, self._executor.thinkers)
            if own and own[-1].finish == "length" and request.max_tokens <= (limit or _last_limit(vote, own)):
                return  # it would be cut off again
            limit = request.max_tokens
            own.append(await model(request))
            vote.take(own[-1], is_new=True)


def _is_final(reply: Reply) -> bool:
    """Whether asking again in this run would only bring the same."""
    return reply.error is not None or (reply.finish or "").partition(":")[0] in _FILTERED


def _last_limit(vote: _Vote[T], own: list[Reply]) -> int:
    """Of an attempt in an earlier pass of a batch run: a limit rises once, after the first cut-off."""
    cut_offs = sum(reply.finish == "length" for reply in own)
    return max(vote.request.max_tokens, _THINKING_TOKENS if cut_offs > 1 else 0)


def _next_request(vote: _Vote[T], thinkers: set[str]) -> Request:
    request, replies = vote.request, vote.answer.replies
    if request.max_tokens == MAX_TOKENS or vote.sampler.may_raise_limit:
        cut_off = [reply for reply in replies if reply.finish == "length"]
        # If only long answers were drawn again, the short ones would be too many.
        is_lasting = cut_off and (vote.sampler.may_raise_limit or _was_thinking(cut_off[-1]))
        if is_lasting and request.model not in thinkers:
            thinkers.add(request.model)
            log.info("%s writes at length, so its token limit is now %d.", request.model, _THINKING_TOKENS)
        if request.model in thinkers:
            request = replace(request, max_tokens=_THINKING_TOKENS)
        elif cut_off:
            request = replace(request, max_tokens=_WORDY_TOKENS)
    if not replies:
        return request
    # At temperature 0 the same question would get the same reply, so a judge that writes JSON is told what was
    # wrong. A prompt for text is only ever sent as it was written.
    said = (replies[-1].text or "").strip() if request.prompt.schema else ""
    rejected = (said[-1500:], vote.answer.reason.partition("; raise it")[0]) if said else None
    return replace(request, attempt=len(replies), rejected=rejected)


def _was_thinking(reply: Reply) -> bool:
    hidden = reply.thinking or (reply.usage or {}).get("reasoning_tokens")
    return bool(hidden or not reply.text or has_thinking(reply.text))
