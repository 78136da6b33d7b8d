"""What a run spends and saves, and the hard cap on it."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable

from judge._core import Model, Reply, Request, Stopped, arg
from judge._json import Json
from judge._models.halt import Halt
from judge._models.openai.faults import Rejected, Transient
from judge._models.prices import BATCH, BILLED, Price, asked_tier, most_tokens

Account = tuple[str, str | None]
"""A model, and its tier unless that is the standard one."""
Books = tuple[dict[Account, Counter[str]], dict[Account, Counter[str]], int]
"""What a ledger has counted: `paid`, `saved` and `lost`."""
PriceOf = Callable[[str, str | None], Price | None]
_AS_BILLED, _STATED = "as billed", Price(0, 0, 0, 0, "what the server stated")
"""The tier of replies that state their own cost, and its price."""


def account_name(model: str, tier: str | None) -> str:
    """As `run.json` lists prices."""
    return f"{model} ({tier})" if tier else model


class Ledger:
    """Replies and their tokens by account: those that this run asked for, and those it found cached."""

    def __init__(self, price_of: PriceOf) -> None:
        self.price_of = price_of
        self.paid: defaultdict[Account, Counter[str]] = defaultdict(Counter)
        self.saved: defaultdict[Account, Counter[str]] = defaultdict(Counter)
        self.lost = 0
        """Requests that timed out, broke off or were given up, for which the server may bill an unknown sum."""

    def add(self, reply: Reply, cached: bool) -> None:
        if reply.error is None:
            tier = _AS_BILLED if BILLED in (reply.usage or ()) else BATCH if reply.batch else reply.tier
            counts = (self.saved if cached else self.paid)[reply.model, tier]
            counts["replies"] += 1
            for name, count in (reply.usage or {"unmetered": 1}).items():
                counts[name] += count

    def add_fault(self, model: str, tier: str | None, fault: Transient | Rejected) -> None:
        """A reply that could not be used is billed like any other."""
        if fault.usage:
            self.add(Reply("", model, usage=fault.usage, tier=tier), cached=False)
        elif _may_be_billed(fault):
            self.lost += 1

    def take(self) -> Books:
        """Gives the counts, and starts anew."""
        books = self.paid, self.saved, self.lost
        self.paid, self.saved, self.lost = defaultdict(Counter), defaultdict(Counter), 0
        return books

    def extend(self, books: Books) -> None:
        """Adds another ledger's counts."""
        for own, other in zip((self.paid, self.saved), books[:2], strict=True):
            for account, counts in other.items():
                own[account].update(counts)
        self.lost += books[2]

    def _price(self, account: Account) -> Price | None:
        return _STATED if account[1] == _AS_BILLED else self.price_of(*account)

    def dollars(self, book: dict[Account, Counter[str]]) -> float | None:
        total = 0.0
        for account, counts in book.items():
            price = self._price(account)
            if price is None or (counts["unmetered"] and (price.input or price.output)):
                return None
            total += price.of(counts)
        return total

    def to_json(self) -> Json:
        """It works on copies, so any thread may call it."""
        paid, saved = (
            {account: counts.copy() for account, counts in book.copy().items()}
            for book in (self.paid, self.saved)
        )

        def side(book: dict[Account, Counter[str]]) -> Json:
            total = sum(book.values(), Counter[str]())
            counts = {name: total[name] for name in ("replies", "prompt_tokens", "completion_tokens")}
            return {"usd": self.dollars(book), **counts}

        prices = {account_name(*account): self._price(account) for account in (*paid, *saved)}
        return {
            "paid": side(paid) | ({"lost": self.lost} if self.lost else {}),
            "saved": side(saved),
            "prices": {model: price and vars(price) for model, price in prices.items()},
        }


def _may_be_billed(fault: Transient | Rejected) -> bool:
    return isinstance(fault, Transient) and (fault.lost or fault.kind == "timeout")


def fault_cost(fault: Transient | Rejected, price: Price, most: float) -> float:
    """What counts against the cap. `most` is the most that the request could cost."""
    return most if _may_be_billed(fault) else price.of(fault.usage or {})


class Metered:
    def __init__(self, inner: Model, ledger: Ledger, is_remote: bool = False) -> None:
        self._inner, self._ledger, self._is_remote = inner, ledger, is_remote

    async def __call__(self, request: Request) -> Reply:
        try:
            reply = await self._inner(request)
        except (Transient, Rejected) as fault:
            self._ledger.add_fault(request.model, asked_tier(request), fault)
            raise
        except asyncio.CancelledError:  # given up at a stop
            self._ledger.lost += self._is_remote
            raise
        self._ledger.add(reply, cached=False)
        return reply


class Budget:
    """A request goes only if the most that it could cost still fits, beside all those in flight."""

    def __init__(self, cap: float, halt: Halt) -> None:
        self.cap, self._halt = cap, halt
        self.spent = self._reserved = 0.0
        self._open = 0
        self._settled = asyncio.Event()

    def fits(self, most: float) -> bool:
        return self.spent + self._reserved + most <= self.cap

    async def reserve(self, most: float) -> None:
        while not self.fits(most):
            if not self._open:
                raise self.exhausted(most)
            self._settled.clear()
            await self._settled.wait()
            self._halt.check()
        self._reserved += most
        self._open += 1

    def settle(self, most: float, cost: float) -> None:
        self._open -= 1
        self.release(most, cost)

    def hold(self, most: float, anyway: bool = False) -> bool:
        """Sets money aside for a batch, if it fits. Nothing waits for it, since a batch takes hours."""
        fits = anyway or self.fits(most)
        if fits:
            self._reserved += most
        return fits

    def release(self, most: float, cost: float) -> None:
        self._reserved -= most
        self.spent += cost
        self._settled.set()

    def exhausted(self, most: float) -> Stopped:
        return Stopped(
            f"The budget is used up: ${self.spent:.4g} of {arg('max_cost', self.cap)} is spent, and the next request "
            f"could cost ${most:.4g}. Raise that, or lower the reply limit with {arg('param', 'max_tokens=N')}."
        )


class Allowances:
    """Shares one cap among processes. It hands it out in parts, since one that dies with its holder counts as spent."""

    def __init__(self, cap: float) -> None:
        self._cap = cap
        self._spent: dict[str, float] = {}
        self._allowed: dict[str, float] = {}

    def draw(self, holder: str, spent: float, most: float, holders: int) -> tuple[float, float]:
        """For a holder whose next request may cost `most`: what it may spend in all, and what all have spent."""
        before, self._spent[holder] = self._allowed.pop(holder, 0), spent
        part = max(most, (self._cap - sum(self._spent.values())) / holders / 2)
        self._allowed[holder] = max(before, min(spent + part, self._cap - sum(self._allowed.values())))
        return self._allowed[holder], sum(self._spent.values())

    def give_back(self, holder: str, spent: float) -> None:
        """For a holder with nothing in flight."""
        self._allowed[holder] = self._spent[holder] = spent


class Allowance(Budget):
    """One holder's part of the cap. `draw` asks the `Allowances` for more."""

    def __init__(self, whole: float, halt: Halt, draw: Callable[[float, float], tuple[float, float]]) -> None:
        super().__init__(0, halt)
        self._job, self._draw, self._drawn_at = Budget(whole, halt), draw, -1.0

    def fits(self, most: float) -> bool:
        if not super().fits(most) and (self.spent != self._drawn_at or not self._open):
            self._drawn_at, (self.cap, self._job.spent) = self.spent, self._draw(self.spent, most)
        return super().fits(most)

    def exhausted(self, most: float) -> Stopped:
        return self._job.exhausted(most)


class Budgeted:
    """For a model with a price. The server picks the tier, so the dearest that it might pick is reserved."""

    def __init__(self, inner: Model, budget: Budget, price_of: PriceOf) -> None:
        self._inner, self._budget, self._price_of = inner, budget, price_of
        self._tiers: set[str | None] = {None}

    def _price(self, request: Request, tier: str | None) -> Price:
        self._tiers.add(tier)
        price = self._price_of(request.model, tier)
        assert price
        return price

    async def __call__(self, request: Request) -> Reply:
        asked, tokens = self._price(request, asked_tier(request)), most_tokens(request)
        most = max(self._price(request, tier).at_most(*tokens) for tier in self._tiers)
        await self._budget.reserve(most)
        cost = 0.0
        try:
            reply = await self._inner(request)
            cost = self._price(request, reply.tier).of(reply.usage) if reply.usage else most
            return reply
        except (Transient, Rejected) as fault:
            cost = fault_cost(fault, asked, most)
            raise
        finally:
            self._budget.settle(most, cost)
