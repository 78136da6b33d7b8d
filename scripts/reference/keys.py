"""The keys of a rubric and of a run folder's files, from the classes that define them."""

import dataclasses
import json
from collections.abc import Iterator

from writing import attribute_docs, table

from judge._core import Reply, rows
from judge._rubric import protocol
from judge._rubric.front_matter import Criterion, FrontMatter


def rubric_page() -> Iterator[str]:
    yield "# Rubric keys"
    yield (
        "A rubric file starts with TOML between two `+++` lines. These are its keys, and any other is an error. "
        "[Rubrics](../topics/rubrics.md) explains them with examples."
    )
    yield "## Asking and reading"
    yield _settings(FrontMatter)
    yield "## What a verdict means"
    yield "A `[criteria.NAME]` table may set these for one of several criteria."
    yield _settings(Criterion)
    yield "## Protocols"
    yield (
        "These keys make a rubric a [benchmark's protocol](../topics/benchmarks.md) or a "
        "[comparison of pairs](../topics/pairs.md). An expression is Jinja without the braces."
    )
    yield _settings(protocol.ProtocolKeys)
    for name, kind in (protocol._TABLES | {"metrics.NAME.control": protocol.Control}).items():
        yield f"### `[{name}.NAME]`" if name in ("texts", "tables", "metrics") else f"### `[{name}]`"
        yield str(kind.__doc__)
        yield _settings(kind)


def formats_page() -> Iterator[str]:
    yield "# Stored formats"
    yield (
        "These are the keys in a run folder of format 1. Later releases may add keys, and open every folder of "
        "this format. [Runs](../topics/runs.md) explains the folder, replay and the cache."
    )
    yield "## results.jsonl"
    yield "The file has one line for each record, in input order."
    yield _stored(rows.ResultRow)
    parts = {"A score": rows.ScoreRow, "A vote": rows.VoteRow, "A span": rows.Span, "Evidence": rows.Evidence}
    for title, kind in parts.items():
        yield from (f"### {title}", str(kind.__doc__), _stored(kind))
    yield "## summary.json"
    yield 'The file is `{"rows": [...]}`. A row is one metric of one measure, for one group of records.'
    yield _stored(rows.SummaryRow, rows.Counts)
    yield "## replies.jsonl"
    yield (
        "The file has every raw reply and final error behind the results. Each also has `line`, which is its "
        "record's line in `results.jsonl`. Keys without a value are left out. The cache holds the same replies."
    )
    yield table(["Key", "Holds"], ([f"`{key}`", text] for key, text in _described(Reply).items()))
    yield "## run.json"
    yield "A key that is not always there may be absent from a replay's folder, or from an earlier release's."
    yield _stored(rows.Manifest)
    yield from ("### An input", str(rows.InputRow.__doc__), _stored(rows.InputRow))


def _described(kind: type) -> dict[str, str]:
    docs = attribute_docs(kind)
    if missing := [key for key, text in docs.items() if not text]:
        raise SystemExit(f"Write a docstring under {kind.__module__}.{kind.__name__}.{missing[0]}.")
    return docs


def _settings(kind: type) -> str:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    lines = [
        [f"`{key}`", text, _default(fields[key]), fields[key].metadata.get("wanted", "")]
        for key, text in _described(kind).items()
    ]
    width = 4 if any(line[3] for line in lines) else 3
    return table(["Key", "Meaning", "Default", "Must be"][:width], (line[:width] for line in lines))


def _default(field: dataclasses.Field[object]) -> str:
    if field.default is dataclasses.MISSING:
        return "required" if field.default_factory is dataclasses.MISSING else ""
    return "" if field.default in (None, "") else f"`{json.dumps(field.default)}`"


def _stored(*kinds: type) -> str:
    lines = (
        [f"`{key}`", text, "yes" if key in kind.__required_keys__ else "no"]
        for kind in kinds
        for key, text in _described(kind).items()
    )
    return table(["Key", "Holds", "Always there"], lines)
