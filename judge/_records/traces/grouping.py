"""Gathers each trace's spans on disk, since an export may hold millions of them in any order."""

import marshal
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import cast

from judge._core import InputError, Stopped, log
from judge._core.text import counted
from judge._core.values import hashed
from judge._json import Json
from judge._records.paths import find_column
from judge._records.readers.options import ReadOptions
from judge._records.traces.spans import Span, holds_spans, spans_in
from judge._records.traces.trace import record_of


def as_records(
    rows: Iterator[Json], name: str, options: ReadOptions, seen: set[int], on_spans: Callable[[], None]
) -> Generator[Json, None, None]:
    """A record for each trace if the rows are spans, and else the rows themselves.

    Args:
        rows: Those of one input.
        name: What messages call it.
        options: If its map names an attribute's column, the user wants the rows as they are.
        seen: The traces of earlier inputs. It is added to.
        on_spans: Is called once they are known to be spans.
    """
    try:
        if (first := next(rows, None)) is None:
            return
        is_mapped = any(path.startswith("attributes") and find_column(path, first) for path in options.paths)
        if is_mapped or not holds_spans(first):
            yield first
            yield from rows
        else:
            on_spans()
            yield from _records(chain([first], rows), name, seen)
    finally:
        if isinstance(rows, Generator):
            rows.close()


def _records(rows: Iterable[Json], name: str, seen: set[int]) -> Iterator[Json]:
    kept = left_out = 0
    for spans in _traces(_spans(rows, name)):
        if (key := hashed(spans[0]["trace"])) in seen:
            raise InputError(
                f"{name}: the trace {spans[0]['trace']:.40} is in an earlier input too. Put all its spans into one "
                "file, as with: cat *.jsonl"
            )
        seen.add(key)
        if (record := record_of(spans)) is None:
            left_out += 1
        else:
            kept += 1
            yield record
    if not kept:
        raise InputError(
            f"{name} has {counted(left_out, 'trace')}, and none holds a message. Switch on the capture of content, "
            "as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, and export the spans again."
        )
    without = f", and leaving out {left_out:,} that hold no message" if left_out else ""
    log.info(f"{name}: recognised as spans; taking a record from each of {counted(kept, 'trace')}{without}")


def _spans(rows: Iterable[Json], name: str) -> Iterator[Span]:
    for number, row in enumerate(rows, 1):
        for span in spans_in(row):
            if not span["trace"]:
                raise InputError(
                    f"{name}, record {number}: a span has no trace id. Remove it, or export it again."
                )
            yield span


def _traces(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """The earliest trace first. A span that was exported twice counts once."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE spans (trace TEXT, start REAL, id TEXT, span BLOB)")
            rows = (
                (span["trace"], span["start"], span["id"], marshal.dumps(cast(Json, span))) for span in spans
            )
            database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?)", rows)
            database.execute("CREATE INDEX by_trace ON spans (trace, start, id)")
            for (trace,) in database.execute(
                "SELECT trace FROM spans GROUP BY trace ORDER BY min(start), trace"
            ):
                own = database.execute(
                    "SELECT id, span FROM spans WHERE trace = ? ORDER BY start, id", (trace,)
                )
                yield [marshal.loads(span) for span in {key or span: span for key, span in own}.values()]
    except sqlite3.Error as error:
        raise Stopped(
            f"Cannot sort the spans in the temporary folder: {error}. Free it, or set TMPDIR."
        ) from None
