"""Images on a worker. The driver only reads a file's bytes; they are checked, hashed and encoded here."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NoReturn

from judge._core import Image, Record, RecordError, Request, Stopped
from judge._engine.ray.link import Link
from judge._records.images import FILES_ELSEWHERE, image_of
from judge._scorers.base import ScorerInfo

_RECENT = 16
"""Files that a worker keeps, since the questions about one image mostly follow one another."""


def may_show_images(info: ScorerInfo) -> bool:
    fields = {*info.uses, *(name for names in info.needs for name in names)}
    return info.asks_judge and (info.is_users_code or "image" in fields)


def not_sent() -> NoReturn:
    """In place of a record's images, where no scorer was thought to want them."""
    raise Stopped("A scorer reads images, and has no `image` among its fields. This is a bug in judge.")


def _fail(reason: str) -> NoReturn:
    raise RecordError(reason)


class _NotFetched(Exception):
    pass


class ImageFiles:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._recent = lru_cache(_RECENT)(lambda *file: asyncio.create_task(self._fetch(*file)))

    async def provide(self, record: Record) -> None:
        """Makes `record.images()` work here, since it cannot wait for the driver."""
        files: dict[tuple[str, Path], Image] = {}

        def fetched(item: str, folder: Path) -> Image:
            if (item, folder) not in files:
                raise _NotFetched(item, folder)
            return files[item, folder]

        try:
            while True:
                try:
                    record.find_images = partial(tuple, _found(record, fetched))
                    return
                except _NotFetched as missing:
                    files[missing.args] = await self._recent(*missing.args)
        except RecordError as error:
            record.find_images = partial(_fail, str(error))

    async def _fetch(self, item: str, folder: Path) -> Image:
        return image_of(*await self._link.call("image_file", item, folder))


def _found(record: Record, fetched: Callable[[str, Path], Image]) -> tuple[Image, ...]:
    token = FILES_ELSEWHERE.set(fetched)
    try:
        return record.find_images()
    finally:
        FILES_ELSEWHERE.reset(token)


def with_images_inside(request: Request) -> Request:
    """For a request that was made on the driver."""

    def inside(image: Image) -> Image:
        try:
            return replace(image, url=partial(str, image.url()))
        except RecordError as error:
            return replace(image, url=partial(_fail, str(error)))

    messages = tuple(replace(m, images=tuple(map(inside, m.images))) for m in request.prompt.messages)
    return replace(request, prompt=replace(request.prompt, messages=messages))
