"""What a request costs: its tokens, counted without a tokenizer, and their price.

That is as the user says, else from genai-prices' bundled list. Unknown is not zero.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from judge._core import Image, Request
from judge._json import dumps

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


REPLY_TOKENS = 120
"""A verdict with a few sentences of reasoning. Hidden thinking comes on top."""
_UNKNOWN_SIZE = (2048, 2048)
_BY_TILES = re.compile(r"gpt-4(o|\.1|\.5|-turbo)(?!-mini|-nano)")
"""Models that shrink an image, and bill its tiles."""
_FRAMING = 200
"""Roles, the chat template, and our own words around the schema and a re-ask."""
_FRAMING_A_TURN = 10


def _text_bytes(request: Request) -> int:
    prompt = request.prompt
    text = "".join((*(message.text for message in prompt.messages), *(request.rejected or ())))
    return len(text.encode("utf-8", "replace")) + (len(dumps(prompt.schema)) if prompt.schema else 0)


def _tiles(image: Image) -> int:
    """512-pixel tiles, after the image is fitted into 2048 pixels square with a short side of 768."""
    width, height = image.size or (2048, 768)
    shrink = min(1, 2048 / max(width, height), 768 / min(width, height))
    return math.ceil(width * shrink / 512) * math.ceil(height * shrink / 512)


def _image_tokens(image: Image, model: str, ceiling: bool) -> int:
    if "4o-mini" in model:  # bills an image as 33 times the tokens of its larger sibling
        return 2833 + 5667 * _tiles(image)
    if not ceiling and _BY_TILES.search(model):
        return 85 + 170 * _tiles(image)
    width, height = image.size or _UNKNOWN_SIZE
    patches = math.ceil(width / 32) * math.ceil(height / 32)
    return max(math.ceil(patches * 2.5), 2000) if ceiling else max(math.ceil(patches * 1.2), 85)


def estimate_tokens(request: Request) -> tuple[int, int]:
    """Likely prompt and reply tokens."""
    images = sum(_image_tokens(image, request.model, ceiling=False) for image in request.prompt.images)
    return _text_bytes(request) // 4 + 20 + images, min(request.max_tokens, REPLY_TOKENS)


def most_tokens(request: Request) -> tuple[int, int]:
    """The most prompt and reply tokens that can be billed: no token is shorter than a byte."""
    prompt = request.prompt
    images = sum(_image_tokens(image, request.model, ceiling=True) for image in prompt.images)
    schema_again = len(dumps(prompt.schema)) if prompt.schema else 0
    framing = _FRAMING + _FRAMING_A_TURN * max(0, len(prompt.messages) - 2)
    return _text_bytes(request) + schema_again + framing + images, request.max_tokens
