"""No output replaces the only copy of something else. This keeps what would be lost."""

from __future__ import annotations

import filecmp
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from judge._core import log
from judge._core.messages import STUB
from judge._json import loads

EARLIER = "replies.earlier.jsonl"
_HOST = re.compile(rb',"host":"[^"]*"')
"""A part of the lines of an earlier release."""


def move_aside(old: Path, new: Path) -> None:
    """Gives the old file a free name, unless there is none or the new one is the same."""
    if old.is_file() and old.stat().st_size and not filecmp.cmp(old, new, shallow=False):
        names = (old.with_name(f"{old.name}.{number}") for number in itertools.count(1))
        aside = old.rename(next(name for name in names if not name.exists()))
        log.info("The earlier %s is kept as %s.", old.name, aside.name)


def _identity(line: bytes) -> int:
    """Of a line of `replies.jsonl` without its `line`, which comes first and which a rerun may change."""
    return hash(line.partition(b",")[2].rstrip())


def _lines(file: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError), file.open("rb") as lines:
        yield from (_HOST.sub(b"", line) for line in lines)


def _is_worth_keeping(line: bytes) -> bool:
    with suppress(ValueError, TypeError, KeyError):
        reply = loads(line)
        return "error" not in reply and reply["model"] != STUB
    return False


def keep_earlier(old: Path, new: Iterable[bytes], folder: Path) -> None:
    """Adds the old replies that the new ones lack to the file beside them.

    Args:
        old: The `replies.jsonl` that is about to be replaced.
        new: The lines that replace it.
        folder: What the user calls their folder.
    """
    if not old.is_file():
        return
    kept = old.with_name(EARLIER)
    known = np.concatenate([np.fromiter(map(_identity, lines), np.int64) for lines in (new, _lines(kept))])
    identities = np.fromiter(map(_identity, _lines(old)), np.int64)
    is_lost = np.zeros(len(identities), bool)
    is_lost[np.unique(identities, return_index=True)[1]] = True  # identical records list a reply once each
    is_lost &= ~np.isin(identities, known)
    lost = (line for line, wanted in zip(_lines(old), is_lost, strict=True) if wanted)
    worth = filter(_is_worth_keeping, lost)
    if (first := next(worth, None)) is None:
        return
    count = 0
    with kept.open("ab") as file:
        for line in chain([first], worth):
            file.write(line.rstrip() + b"\n")
            count += 1
        file.flush()
        os.fsync(file.fileno())
    log.info(
        f"{folder} held {count:,} replies that this run does not use. They are kept in {EARLIER}, and "
        "`judge cache import` puts them back in the cache."
    )
