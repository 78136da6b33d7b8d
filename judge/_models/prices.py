"""What tokens cost: as the user says, else from genai-prices' bundled list. Unknown is not zero."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from judge._core import Request

BATCH = "batch"
"""The tier of replies from batches. Other tiers are the values of `service_tier`."""
BILLED = "nano_usd"
"""In a reply's usage: what the server says that it cost, in billionths of a dollar. It outranks any price."""
TIER = "service_tier"
_STANDARD = ("auto", "default", "standard", "on_demand")


def tier_named(service_tier: object) -> str | None:
    """None for the standard one."""
    return service_tier or None if isinstance(service_tier, str) and service_tier not in _STANDARD else None


def asked_tier(request: Request) -> str | None:
    return tier_named(request.params.get(TIER))


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float
    source: str

    @classmethod
    def given(cls, input: float, output: float) -> Price:
        return cls(input, output, input, input, "the given price")

    def halved(self) -> Price:
        return Price(
            self.input / 2, self.output / 2, self.cached / 2, self.cache_write / 2, f"half {self.source}"
        )

    def of(self, usage: Mapping[str, int]) -> float:
        if BILLED in usage:
            return usage[BILLED] / 1e9
        cached, written = usage.get("cached_tokens", 0), usage.get("cache_write_tokens", 0)
        plain = max(0, usage.get("prompt_tokens", 0) - cached - written)
        prompt = plain * self.input + cached * self.cached + written * self.cache_write
        return (prompt + usage.get("completion_tokens", 0) * self.output) / 1e6

    def at_most(self, prompt_tokens: int, reply_tokens: int) -> float:
        return (prompt_tokens * max(self.input, self.cache_write) + reply_tokens * self.output) / 1e6


def list_price(model: str, url: str | None, tier: str | None = None) -> Price | None:
    """The price at the URL's provider, else at the model's maker, for prompts of ordinary length."""
    standard = _listed(model, url, {})
    if not (standard and tier):
        return standard
    price = _listed(model, url, {"processing": BATCH} if tier == BATCH else {TIER: tier}) or standard
    if tier == BATCH and price == standard:
        return standard.halved()
    said = f", since none is listed for the {tier} tier" if price == standard else f" for the {tier} tier"
    return replace(price, source=price.source + said)


def _listed(model: str, url: str | None, context: dict[str, str]) -> Price | None:
    from genai_prices import Usage, calc_price

    is_tagged = ":" in model and not model.startswith("ft:")  # as Ollama names its own copy of a model
    names = [(model, place) for place in dict.fromkeys((url, None))]
    if is_tagged:  # at a provider, a tag such as `:nitro` may only choose a route
        names = [(model, url), (model.rpartition(":")[0], url)] if url else []
    for name, place in names:
        with contextlib.suppress(LookupError):
            usages = (
                Usage(input_tokens=1000),
                Usage(output_tokens=1000),
                Usage(input_tokens=1000, cache_read_tokens=1000),
                Usage(input_tokens=1000, cache_write_tokens=1000),
            )
            quotes = [
                calc_price(usage, name, provider_api_url=place, price_context=context) for usage in usages
            ]
            input, output, cached, written = (float(quote.total_price * 1000) for quote in quotes)
            return Price(input, output, cached, written, f"{quotes[0].provider.name}'s list price")
    return None
