"""Asks again in another way when a server refuses the form of a request, its token limit or its images."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from judge._core import Image, Model, RecordError, Reply, Request
from judge._models.config import MAX_TOKENS
from judge._models.openai.dialect import Dialect
from judge._models.openai.faults import Rejected
from judge._models.openai.sayings import Meaning

LONGEST_SIDE = 1568
"""Pixels. Hosted models scale larger images down to about this themselves."""
_MOST_CHARACTERS = 4_000_000
"""Of a data URL. Anthropic takes 5 MB."""
_USUAL = ("data:image/png", "data:image/jpeg")


def converted(request: Request) -> Request | None:
    """With the same pixels as PNG. None if every image is a PNG, a JPEG or a link."""
    return _changed(request, lambda image, url: None if url.startswith(_USUAL) else _encoded(url, None))


def shrunk(request: Request) -> Request | None:
    """With large images as smaller JPEGs. None if there is no large one."""

    def shrink(image: Image, url: str) -> str | None:
        is_large = len(url) > _MOST_CHARACTERS or max(image.size or (0, 0)) > LONGEST_SIDE
        return _encoded(url, LONGEST_SIDE) if is_large else None

    return _changed(request, shrink)


def _changed(request: Request, change: Callable[[Image, str], str | None]) -> Request | None:
    def one(image: Image) -> Image:
        url = image.url()
        new = change(image, url) if url.startswith("data:") else None
        return replace(image, url=lambda: new) if new else image

    try:
        messages = tuple(replace(m, images=tuple(map(one, m.images))) for m in request.prompt.messages)
    except (RecordError, OSError, ValueError):  # the server's refusal stands
        return None
    prompt = replace(request.prompt, messages=messages)
    same = all(new is old for new, old in zip(prompt.images, request.prompt.images, strict=True))
    return None if same else replace(request, prompt=prompt)


def _encoded(url: str, longest_side: int | None) -> str:
    import PIL.Image
    import PIL.ImageOps

    with PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as opened:
        picture = (PIL.ImageOps.exif_transpose(opened) or opened).convert("RGBA")
    form, file = "jpeg" if longest_side else "png", io.BytesIO()
    if longest_side:
        picture.thumbnail((longest_side, longest_side))
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture)
        picture = picture.convert("RGB")
    picture.save(file, form, quality=90)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"


_LIMIT = re.compile(r"max(imum |_completion_|_new_|_)tokens|in the completion|output tokens", re.I)
_ALLOWANCE = re.compile(r"\bLimit:? \d+, Requested:? \d+")
"""Groq admits a request only if its prompt and its whole token limit fit into a minute's allowance."""
_ROOM = re.compile(r"(?:context length (?:is|of)|\bLimit:?|must be <=) (\d+)")
_PROMPT_SIZE = re.compile(r"(\d+) (?:`?inputs?`? tokens|in the messages)")
_ABOUT_PROMPT = re.compile(r"\b(inputs?|prompt|messages)\b", re.I)
_SMALLEST_LIMIT = 256
_Remedy = tuple[Callable[[Request], Request | None], str]
_REMEDIES: tuple[_Remedy, ...] = (
    (converted, "refuses some images, so those are sent as PNG."),
    (shrunk, f"refuses some images, so those are shrunk to {LONGEST_SIDE} pixels, as JPEG."),
)


class Adapting:
    """Sends the first request alone, so that a dialect is learnt from one refusal, not from hundreds."""

    PATIENCE = 0.25
    """Seconds. Refusals come quickly, so the others need not wait for a slow first answer."""

    def __init__(self, inner: Model, dialect: Dialect) -> None:
        self._inner, self._dialect = inner, dialect
        self._probing = False
        self._settled = asyncio.Event()
        self._ceiling: int | None = None
        self._accepted = 0
        """The highest token limit that has been answered."""

    async def __call__(self, request: Request) -> Reply:
        if self._probing and not self._settled.is_set():
            await self._wait_for_probe()
        self._probing = True
        remedies = iter(_REMEDIES)
        try:
            while True:
                if self._ceiling and request.max_tokens > self._ceiling:
                    request = replace(request, max_tokens=self._ceiling)
                try:
                    reply = await self._inner(request)
                except Rejected as refusal:
                    if self._dialect.adapt(refusal, request):
                        continue
                    if refusal.meaning is Meaning.IMAGE and request.prompt.images:
                        request = await self._with_other_images(request, refusal, remedies)
                    else:
                        request = self._with_lower_limit(request, refusal)
                else:
                    self._accepted = max(self._accepted, request.max_tokens)
                    return reply
        finally:
            self._settled.set()

    async def _wait_for_probe(self) -> None:
        version = None
        while version != self._dialect.version and not self._settled.is_set():
            version = self._dialect.version
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.PATIENCE * (4 if version else 1)):
                    await self._settled.wait()

    async def _with_other_images(
        self, request: Request, refusal: Rejected, remedies: Iterator[_Remedy]
    ) -> Request:
        for remedy, note in remedies:
            if changed := await asyncio.to_thread(remedy, request):
                self._dialect.announce(note)
                return changed
        raise refusal

    def _with_lower_limit(self, request: Request, refusal: Rejected) -> Request:
        """Some servers refuse a token limit above the model's own, or above what the prompt leaves.

        Whatever its words, a refusal may be of the limit if it quotes that, or if only lower ones were answered.
        """
        said, limit = re.sub(r"(?<=\d),(?=\d{3})", "", refusal.objection), request.max_tokens
        allowance = _ALLOWANCE.search(said)
        is_named = bool(allowance or _LIMIT.search(said) or re.search(rf"\b{limit}\b", said))
        if not (is_named or 0 < self._accepted <= limit // 2) or limit < 2 * _SMALLEST_LIMIT:
            raise refusal
        left = _left_by_prompt(allowance[0] if allowance else said, limit)
        if left is not None and left < _SMALLEST_LIMIT:
            raise refusal
        lower = limit // 2
        if allowance:  # a limit that was raised for all comes back down for all
            for_all = lower >= MAX_TOKENS
        else:
            for_all = is_named and not (
                refusal.about_record or _ABOUT_PROMPT.search(said) or limit <= self._accepted
            )
        if for_all:
            self._ceiling = min(lower, self._ceiling or lower)
            self._dialect.announce(f"refuses a token limit of {limit}, so {lower} is used.")
        return replace(request, max_tokens=lower)


def _left_by_prompt(said: str, limit: int) -> int | None:
    """The tokens that are left for a reply, if the refusal gives the figures."""
    if not (room := _ROOM.search(said)):
        return None
    if prompt := _PROMPT_SIZE.search(said):
        return int(room[1]) - int(prompt[1])
    return int(room[1]) - (max(map(int, re.findall(r"\b\d+\b", said)), default=0) - limit)
