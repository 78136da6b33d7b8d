"""A cached reply stands only for the model that gave it. This is the one place that decides which replies count."""

from __future__ import annotations

import asyncio
import itertools
from dataclasses import dataclass

from judge._core import Model, Reply, Request, Stopped, arg, log
from judge._models.halt import Halt
from judge._models.layers.cache import ANYWHERE, Cache, NoCache, place


@dataclass(frozen=True)
class Source:
    """What a model is known by, besides its name.

    Attributes:
        digest: Of its URL, its function's source or its folder's weights. None if its name says all.
        others: What a message calls the sources that it is not.
        host: That of its URL, which is all that an entry of an earlier release holds.
        job: Narrows it to one job, where new weights may stand behind the same URL.
    """

    digest: str | None = None
    others: str = "another version of it"
    host: str | None = None
    job: str = ""

    @property
    def mark(self) -> str | None:
        """As its replies hold it."""
        return f"{self.digest}/{self.job}" if self.job else self.digest


class _Served:
    """The names under which a model answers now.

    A new name retires each one that has answered no later request. Names that take turns, as behind a load
    balancer, stay together.
    """

    def __init__(self, cache: Cache | NoCache, note: str) -> None:
        self._cache, self._note = cache, note
        self._known = self.names = frozenset[str](cache.recall(note) or ())
        self._spans: dict[str, tuple[int, int]] = {}
        """For each name, the numbers of the first and the last request that it answered."""

    def hear(self, name: str, number: int) -> None:
        first, last = self._spans.get(name, (number, number))
        self._spans[name] = min(first, number), max(last, number)
        if starts := [first for name, (first, _) in self._spans.items() if name not in self._known]:
            newest = max(starts)
            names = frozenset(name for name, (_, last) in self._spans.items() if last >= newest)
            if names != self.names:
                self.names = names
                self._cache.note(self._note, sorted(names))

    def has(self, name: str | None) -> bool:
        return not (name and self.names) or name in self.names


class OwnReplies:
    """One model's part of the cache.

    Args:
        cache: The whole.
        label: What results call the model.
        source: What else it is known by.
        takes_any: True if the user has vouched for every stored reply of that name.
    """

    def __init__(self, cache: Cache | NoCache, label: str, source: Source, takes_any: bool) -> None:
        self.cache, self._label, self._source, self._takes_any = cache, label, source, takes_any
        self._mark, self._host = source.mark, None if source.job else source.host
        self._served = _Served(cache, f"served/{label}/{source.digest}")
        self._numbers = itertools.count()
        self.used: set[str | None] = set()
        """The names under which the replies that it has handed out were served."""
        self._has_warned = False

    def get(self, key: str) -> Reply | None:
        latest = reply = self.cache.get(key)
        if latest and not self._is_own(latest):
            names = [*sorted(self._served.names), None]
            places = [place(key, owner, name) for owner in (self._mark, self._host) for name in names]
            found = map(self.cache.get, dict.fromkeys([*places, place(key, ANYWHERE)]))
            reply = next((each for each in found if each and self._is_own(each)), None)
            if reply is None and self._takes_any:
                return latest
            if reply is None and latest.error is None:
                self._warn(latest)
        if reply and reply.source != ANYWHERE:
            self.used.add(reply.served_by)
        return reply

    def _is_own(self, reply: Reply) -> bool:
        return reply.source == ANYWHERE or (self._is_from_source(reply) and self._served.has(reply.served_by))

    def _is_from_source(self, reply: Reply) -> bool:
        return reply.source == self._mark or bool(
            reply.source is None and self._host and reply.host == self._host
        )

    def _warn(self, other: Reply) -> None:
        if not self._has_warned:
            self._has_warned = True
            whose = (
                f"when it answered as `{other.served_by}`"
                if self._is_from_source(other)
                else self._source.others
            )
            log.warning(
                "%s",
                f"The cache holds replies of `{self._label}` from {whose}, and they are asked for again. If that is "
                f"the same model, stop and add {arg('reuse', True)}. Replies under a {arg('cache_tag')} always serve.",
            )

    def number(self) -> int:
        """The next request's, for `put`."""
        return next(self._numbers)

    def put(self, reply: Reply, number: int, only_copy: bool = False) -> Reply:
        """As `Cache.put`, for the reply to the request with this `number`."""
        reply.source = self._mark
        if reply.served_by:
            self._served.hear(reply.served_by, number)
            self.used.add(reply.served_by)
        return self.cache.put(reply, only_copy)

    def check_unchanged(self) -> None:
        """Raises Stopped if some of the replies that were handed out are of a model that has since been replaced."""
        retired = sorted(name for name in self.used if name and not self._served.has(name))
        if retired and not self._takes_any and isinstance(self.cache, Cache):
            now, before = (
                " and ".join(f"`{name}`" for name in own) for own in (sorted(self._served.names), retired)
            )
            raise Stopped(
                f"`{self._label}` now answers as {now}, and some of these replies are from {before}. The next run "
                f"asks for those again. If both are the same model, add {arg('reuse', True)}."
            )


@dataclass(slots=True)
class _Call:
    done: asyncio.Event
    reply: Reply | None = None


class Cached:
    """Stores each reply the moment it arrives. Identical requests share one call, also while in flight."""

    def __init__(self, inner: Model, own: OwnReplies, halt: Halt) -> None:
        self._inner, self._own, self._halt = inner, own, halt
        self._in_flight: dict[str, _Call] = {}

    async def __call__(self, request: Request) -> Reply:
        key = request.key
        while other := self._in_flight.get(key):
            await other.done.wait()
            if other.reply:
                return other.reply
        if reply := self._own.get(key):
            return reply
        self._halt.check()
        self._own.cache.check_writable()
        call = self._in_flight[key] = _Call(asyncio.Event())
        try:
            number, reply = self._own.number(), await self._inner(request)
            reply.session = request.session
            call.reply = self._own.put(reply, number, only_copy=True)
            return call.reply
        except Stopped as stop:
            self._halt.set(stop)  # before any waiting request can take the freed slot
            raise
        finally:
            del self._in_flight[key]
            call.done.set()
