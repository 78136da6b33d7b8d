"""Reads a run folder, as a stream."""

from __future__ import annotations

import hashlib
import json
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

from judge._core import Image, InputError, Record, RecordError, Reply, arg
from judge._core.rows import Manifest, ResultRow, SummaryRow
from judge._json import Json, loads, loads_exact
from judge._models.config import JudgeConfig
from judge._models.openai.address import Address
from judge._options import ERROR_MESSAGES
from judge._rubric import RubricFiles
from judge._runs.writer import EARLIER, FORMAT, MANIFEST, REPLIES, RESULTS, SUMMARY, RunWriter, ServedModels
from judge._scorers.base import Setup, infos_to_json
from judge._scorers.registry import build_all

_RULES_OF_0_1 = ("pope", "h-rate", "control", "degenerate")
"""The rules that were mended within version 0.1.0, while their signatures stayed the same."""


def upgrade(manifest: Json, replies: Iterable[Reply]) -> None:
    """Changes the manifest in place. `replies` are the run's, and are read only if they must be."""
    if manifest["versions"]["judge"] != "0.1.0":
        return
    settings = manifest["settings"]
    settings["grouping"].setdefault("by_question", False)
    settings.setdefault("inherits_blocks", False)
    settings["allowed"] = [ERROR_MESSAGES]
    for label, url in manifest.get("endpoints", {}).items():
        manifest["endpoints"][label] = Address(url).digest
    manifest.setdefault("method", manifest["signature"].rpartition(" | ")[2])
    if "served" not in manifest:
        served = ServedModels()
        for reply in replies:
            served.add(reply)
        manifest["served"] = served.notes()
    if "scorers" not in manifest:  # it names only built-in ones
        files = RubricFiles(manifest["sources"], settings["inherits_blocks"])
        scorers = build_all(settings["rubrics"], Setup(JudgeConfig.from_json(settings["judging"]), files))
        manifest["scorers"] = infos_to_json([scorer.info for scorer in scorers])
    has_last_rules = "whitelist-2" in manifest.pop("corrections", ())
    for scorer in manifest["scorers"]:
        stem = scorer["ref"].partition(",")[0]
        if stem in _RULES_OF_0_1 and not has_last_rules:
            scorer |= {"revision": 0, "version": f"{scorer['version']} rev=0"}
        if "votes=1" in scorer["version"].split():
            scorer["votes"] = 1
        for measure in scorer["measures"]:
            measure["skips_by_design"] = stem in ("control", "tuple-f1")


RUN_DIGITS = 12
"""So many of the digits of its `results_sha256` name a run, in a page and in exported labels."""
_OFFERED = 5
_RESTORE = "Restore the file, or run the same `judge run` again: its replies are cached."


def record_of(result: ResultRow) -> Record:
    """The record behind a line of `results.jsonl`, with what was seen of its images."""
    seen = result.get("images", ())
    images = RecordError(seen) if isinstance(seen, str) else tuple(Image(digest) for digest in seen)
    return Record(result["id"], result["record"], seen_images=images)


def record_digest(result: ResultRow) -> str:
    """Of the id and the fields, whatever their order, their file and their scores.

    Exported labels hold it, so it must not change.

    Args:
        result: A whole line of `results.jsonl`, as `loads_exact` reads it.
    """
    fields = {name: value for name, value in result["record"].items() if name != "file"}
    return hashlib.sha256(json.dumps([result["id"], fields], sort_keys=True).encode()).hexdigest()[:16]


def _nearby(path: Path) -> str:
    """Names the runs inside a folder, or the one that a file belongs to."""
    found = sorted(file.parent for file in path.glob(f"*/{MANIFEST}"))
    if path.is_file() and (path.parent / MANIFEST).is_file():
        found = [path.parent]
    if not found:
        return f"Give the folder that {arg('output')} named."
    return f"Did you mean {' or '.join(map(str, found[:_OFFERED]))}?"


class StoredRun:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / MANIFEST).is_file():
            raise InputError(f"{folder} is not a run: it has no {MANIFEST}. {_nearby(self.folder)}")
        self.manifest = cast(Manifest, self._document(MANIFEST, "format"))
        self._is_whole = False
        found = self.manifest["format"]
        if found != FORMAT:
            raise InputError(f"{folder} has format {found}, and this version reads {FORMAT}. Upgrade judge.")
        for key in ("settings", "sources", "signature", "inputs", "records", "results_sha256"):
            if key not in self.manifest:
                raise InputError(f"{self.folder / MANIFEST} lacks `{key}`. {_RESTORE}")
        replies = self.replies() if (self.folder / REPLIES).is_file() else ()
        with self.reading_settings():
            upgrade(cast(Json, self.manifest), (reply for _, reply in replies))

    @contextmanager
    def reading_settings(self) -> Iterator[None]:
        """Turns what goes wrong with the content of `run.json` into an InputError."""
        try:
            yield
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            said = " ".join(repr(error).split())[:200]
            raise InputError(
                f"{self.folder / MANIFEST}: its settings are damaged ({said}). Restore it."
            ) from None

    def _open(self, name: str, buffer: int = 1 << 18) -> Any:
        try:
            return (self.folder / name).open("rb", buffering=buffer)
        except OSError as error:
            raise InputError(f"{self.folder / name}: {error.strerror}. {_RESTORE}") from None

    def _document(self, name: str, key: str) -> Json:
        with self._open(name) as file:
            try:
                document = loads(file.read())
            except ValueError as error:
                raise InputError(f"{self.folder / name} is damaged: {error}. {_RESTORE}") from None
        if not isinstance(document, dict) or key not in document:
            raise InputError(f"{self.folder / name} lacks `{key}`. {_RESTORE}")
        return document

    def summary(self) -> list[SummaryRow]:
        rows: list[SummaryRow] = self._document(SUMMARY, "rows")["rows"]
        return rows

    def signature_with(self, method: str) -> str:
        """The run's signature, for figures whose intervals are made in another way."""
        return self.manifest["signature"].removesuffix(self.manifest["method"]) + method

    def lines(self, name: str = RESULTS) -> Iterator[bytes]:
        with self._open(name) as file:
            yield from iter(file.readline, b"")  # so that a reader who stops early closes only its own file

    def sha256(self, name: str) -> str:
        """Of the file with LF line ends, whatever git has made of them."""
        found = hashlib.sha256()
        with self._open(name) as file:
            while block := file.read(1 << 20):
                found.update(block.replace(b"\r", b""))
        return found.hexdigest()

    def damaged(self, name: str, line: int) -> InputError:
        return InputError(f"{self.folder / name}, line {line} is damaged. {_RESTORE}")

    def results(self) -> Iterator[ResultRow]:
        """After the last line, it raises InputError if the file is not the one that the run wrote."""
        yield from self.unchecked_results()
        if self._is_whole or self.sha256(RESULTS) == self.manifest["results_sha256"]:
            self._is_whole = True
            return
        count, written = sum(1 for _ in self.lines()), self.manifest["records"]
        problem = "was changed after the run"
        if count != written:
            problem = f"has {count:,} lines, and the run wrote {written:,}"
        raise InputError(f"{self.folder / RESULTS} {problem}, so its figures are not the run's. {_RESTORE}")

    @cached_property
    def _offsets(self) -> array[int]:
        return array("q", accumulate(map(len, self.lines()), initial=0))

    def results_at(self, lines: Iterable[int]) -> Iterator[ResultRow]:
        """The results on these lines, counted from 1, of a file that `results` has read."""
        with self._open(RESULTS, 1 << 13) as file:
            for line in lines:
                file.seek(self._offsets[line - 1])
                yield loads_exact(file.readline())

    def marked_results(self) -> Iterator[ResultRow]:
        """The results, unless no score has spans. That is found without parsing them."""
        if any(b'"spans":[' in line for line in self.lines()):
            yield from self.results()

    def unchecked_results(self) -> Iterator[ResultRow]:
        """For a replay, which reports a change as a difference."""
        for number, line in enumerate(self.lines(), 1):
            try:
                result = loads_exact(line)
                whole = (
                    isinstance(result["id"], str) and type(result["record"]) is type(result["scores"]) is dict
                )
            except (ValueError, TypeError, KeyError):
                whole = False
            if not whole:
                raise self.damaged(RESULTS, number)
            yield result

    def __iter__(self) -> Iterator[Record]:
        return map(record_of, self.unchecked_results())

    def all_replies(self) -> Iterator[Reply]:
        """Its own, and then those of earlier runs into this folder."""
        for name in (REPLIES, EARLIER) if (self.folder / EARLIER).is_file() else (REPLIES,):
            yield from (reply for _, reply in self.replies(name))

    def replies(self, name: str = REPLIES) -> Iterator[tuple[int, Reply]]:
        """Each reply, after the line of `results.jsonl` that it is behind."""
        for number, line in enumerate(self.lines(name), 1):
            try:
                stored = loads(line)
                found = int(stored.pop("line")), Reply.from_json(stored)
            except (ValueError, TypeError, KeyError, AttributeError):
                raise self.damaged(name, number) from None
            yield found

    def with_replies(self) -> Iterator[tuple[ResultRow, dict[str, Reply]]]:
        """Each result with its own replies. Both files are in input order, so memory stays flat."""
        replies = self.replies()
        ahead = next(replies, None)
        for line, result in enumerate(self.unchecked_results(), 1):
            own = {}
            while ahead and ahead[0] <= line:
                own[ahead[1].key] = ahead[1]
                ahead = next(replies, None)
            yield result, own


class UnpublishedRun(StoredRun):
    """A run whose results are written, and are not yet in its folder. `manifest` is its `run.json`."""

    def __init__(self, writer: RunWriter, manifest: bytes) -> None:
        self.folder, self.manifest, self._writer, self._is_whole = (
            writer.folder,
            loads(manifest),
            writer,
            True,
        )

    def _open(self, name: str, buffer: int = 0) -> Any:
        (file := self._writer.file(name)).seek(0)
        return nullcontext(file)
