"""Writes a run folder. Its earlier contents stay whole until the new run is complete."""

from __future__ import annotations

import contextlib
import filecmp
import hashlib
import itertools
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from judge._core import InputError, Record, RecordError, Reply, Score, Stopped, arg, log
from judge._core.messages import STUB
from judge._core.rows import ResultRow
from judge._core.score import score_row
from judge._json import Json, dumps, loads
from judge._records import limits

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


FORMAT = 1
MANIFEST, RESULTS, SUMMARY, REPLIES, REPORT = FILES = (
    "run.json",
    "results.jsonl",
    "summary.json",
    "replies.jsonl",
    "report.html",
)


def check_output(folder: Path) -> Json:
    """Refuses a place where a run would overwrite something else. Gives the `run.json` that is there, if any."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{arg('output', folder)} is a file, and a run is a folder. Name another.")
    taken = [name for name in FILES if (folder / name).exists()]
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        earlier: Json = loads((folder / MANIFEST).read_bytes())
        if "judge" in earlier["versions"]:
            return earlier
    if taken:
        raise InputError(
            f"{folder / taken[0]} is not from a judge run, and would be overwritten. Name another {arg('output')}."
        )
    return {}


def check_lines_output(file: Path, command: str, example: str, is_own: Callable[[Json], bool]) -> None:
    """Refuses a place that is no name for a JSONL file, and a file whose first line `is_own` does not know."""
    if file.is_dir() or file.suffix.lower() not in ("", ".jsonl", ".ndjson", ".json"):
        raise InputError(f"{arg('output', file)}: {command} writes one JSONL file. Name it like {example}.")
    if not (file.is_file() and file.stat().st_size):
        return
    with contextlib.suppress(OSError, ValueError), file.open("rb") as lines:
        if isinstance(first := loads(lines.readline(limits.MAX_RECORD).removeprefix(b"[")), dict) and is_own(
            first
        ):
            return
    raise InputError(f"{file} is not from {command}, and would be overwritten. Name another {arg('output')}.")


def result_of(record: Record, scores: Mapping[str, Score]) -> ResultRow:
    """A line of `results.jsonl`."""
    rows = {key: score_row(score) for key, score in scores.items()}
    result: ResultRow = {"id": record.id, "record": record.fields, "scores": rows}
    if isinstance(record.seen_images, RecordError):
        result["images"] = str(record.seen_images)
    elif record.seen_images:
        result["images"] = [image.digest for image in record.seen_images]
    return result


class Staged:
    """Files that appear together, at the end. Until then they have no name, so a kill leaves nothing."""

    def __init__(self, folder: Path) -> None:
        self._name, self.folder = folder, folder.absolute()  # the user's code may change the working folder
        self._files: dict[str, IO[bytes]] = {}
        self._nearest = next(p for p in (self.folder, *self.folder.parents) if p.exists())
        try:
            tempfile.TemporaryFile(dir=self._nearest).close()
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror}. Name another {arg('output')}."
            ) from None

    def file(self, name: str) -> IO[bytes]:
        if name not in self._files:
            self._files[name] = tempfile.TemporaryFile(dir=self._nearest, buffering=1 << 18)  # noqa: SIM115
        return self._files[name]

    def publish(self, order: tuple[str, ...], keeps_earlier: bool = False) -> None:
        """With `keeps_earlier`, a file that would be replaced by a different one is moved aside."""
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = {name: self.folder / f".{name}.{os.getpid()}.partial" for name in order}
        try:
            for name, path in partial.items():
                with self._files[name] as staged, path.open("wb") as target:
                    staged.seek(0)
                    shutil.copyfileobj(staged, target, 1 << 20)
                    target.flush()
                    os.fsync(target.fileno())
            for name, path in partial.items():
                if keeps_earlier:
                    move_aside(self.folder / name, path)
                path.replace(self.folder / name)
        finally:
            for path in partial.values():
                path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Stopped(
                f"Cannot write to {self._name}: {error.strerror or error}. Free some disk space."
            ) from None
        finally:
            for file in self._files.values():
                with contextlib.suppress(OSError):
                    file.close()


class ServedModels:
    """What the replies say of the models behind them, for the signature."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, set[tuple[str | None, str | None]]] = defaultdict(set)

    def add(self, reply: Reply) -> None:
        if reply.error is None:
            self._seen[reply.model].add((reply.served_by, reply.dropped))

    def extend(self, other: ServedModels) -> None:
        for model, seen in other._seen.items():
            self._seen[model] |= seen

    def notes(self) -> dict[str, list[str]]:
        """For each model: the names under which it answered, and the settings that it refused."""
        return {
            model: sorted({name for name, _ in seen if name})
            + sorted({f"without {dropped}" for _, dropped in seen if dropped})
            for model, seen in sorted(self._seen.items())
        }


class Lines:
    """Some records' lines of `results.jsonl` and `replies.jsonl`. `before` records come before them."""

    def __init__(self, before: int) -> None:
        self.count = before
        """The number of the last record."""
        self.results, self.replies = bytearray(), bytearray()
        self.served = ServedModels()

    def add(self, result: ResultRow, replies: Sequence[Reply]) -> None:
        self.count += 1
        self.results += dumps(result) + b"\n"
        for reply in replies:
            self.replies += _reply_line(self.count, reply)
            self.served.add(reply)


def _reply_line(number: int, reply: Reply) -> bytes:
    """Who gave it is the cache's business, and would name a host."""
    line = {"line": number, **reply.to_json()}
    line.pop("host", None)
    line.pop("source", None)
    return dumps(line) + b"\n"


class RunWriter(Staged):
    def __init__(self, folder: Path) -> None:
        self.earlier = check_output(folder)
        super().__init__(folder)
        self._results, self._replies = self.file(RESULTS), self.file(REPLIES)
        self._hash = hashlib.sha256()
        self.count = 0
        self.served = ServedModels()

    def add(self, result: ResultRow, replies: Sequence[Reply]) -> None:
        self.count += 1
        line = dumps(result) + b"\n"
        self._results.write(line)
        self._hash.update(line)
        for reply in replies:
            self._replies.write(_reply_line(self.count, reply))
            self.served.add(reply)

    def extend(self, lines: Lines) -> None:
        """Adds the next records, which were encoded elsewhere."""
        self.count = lines.count
        self._results.write(lines.results)
        self._hash.update(lines.results)
        self._replies.write(lines.replies)
        self.served.extend(lines.served)

    @property
    def results_sha256(self) -> str:
        return self._hash.hexdigest()

    def finish(self, manifest: bytes, summary: bytes, report: bytes) -> None:
        for name, data in ((MANIFEST, manifest), (SUMMARY, summary), (REPORT, report)):
            self.file(name).write(data)
        self._replies.seek(0)
        keep_earlier(self.folder / REPLIES, iter(self._replies.readline, b""), self._name)
        self.publish(FILES)  # run.json first: it marks the others as a run's own
