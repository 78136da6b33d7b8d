"""Replies that arrived when the cache could not be written. Each waits in a file until the cache takes it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from judge._core import Reply, log
from judge._json import dumps
from judge._models.layers.cache_database import reply_in


class Spare:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._prefix = f"judge-reply-{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]}-"
        self.replies: dict[str, Reply] = {}
        self._written: Counter[Path | None] = Counter()

    def _places(self) -> Iterator[Path]:
        """The second is often on another disk."""
        yield self._folder
        with contextlib.suppress(OSError):
            yield Path(tempfile.gettempdir())

    def hold(self, reply: Reply) -> None:
        self.replies[reply.key] = reply
        self._written[next((place for place in self._places() if self._write(reply, place)), None)] += 1

    def _write(self, reply: Reply, place: Path) -> bool:
        try:
            handle, name = tempfile.mkstemp(".json", self._prefix, place)
        except OSError:
            return False
        try:
            with open(handle, "wb") as file:
                file.write(dumps(reply.to_json()))
        except OSError:
            os.unlink(name)
            return False
        return True

    def hand_over(self, store: Callable[[Reply], bool]) -> None:
        """Offers the files of earlier runs to `store`. A reply that it does not take is still read."""
        for file in (file for place in self._places() for file in place.glob(f"{self._prefix}*.json")):
            with contextlib.suppress(OSError):
                # Anyone can put a file into the temporary folder.
                is_own = not hasattr(os, "geteuid") or file.lstat().st_uid == os.geteuid()
                if is_own and (reply := reply_in(file.read_bytes())):
                    if store(reply):
                        file.unlink()
                    else:
                        self.replies[reply.key] = reply

    def report(self) -> None:
        for place, count in self._written.items():
            fate = (
                f"wait in {place}, and the next run with this cache takes them in"
                if place
                else "could be written nowhere else either. They are lost, and will be paid for again"
            )
            log.warning("%s", f"Replies that the cache could not take ({count:,}) {fate}.")
        self._written.clear()
