"""One verdict for each claim of a response. A quote that is not in the source makes the reply invalid."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from judge._core import FlagRule, Invalid, Record, Reply, as_list, as_text
from judge._core.markdown import blocks
from judge._core.messages import STUB
from judge._json import loads
from judge._rubric.front_matter import Criterion
from judge._rubric.parsers.base import Verdict
from judge._rubric.parsers.json import JsonParser
from judge._rubric.scale import BadScale, Scale
from judge._rubric.schema import Schema, properties_of, resolve

SOURCES = ("context", "reference")
_GAP = re.compile(r"\.\.\.|…|\n")
_HYPHENATED = re.compile(r"(?<=[^\W\d])[-\u2010\u00ad]\n(?=[^\W\d])|\u00ad")
_TOKEN = re.compile(r"(?:(?<!\w)[-−])?[0-9]+(?:[.,][0-9]+)*|[a-zà-ɏ]+|\w")


def _words(text: str) -> str:
    """Text without what copying tends to change: case, spacing and punctuation."""
    return f" {' '.join(_TOKEN.findall(unicodedata.normalize('NFKC', text).casefold()))} "


def _quotable(chunk: Any) -> Iterator[str]:
    """A chunk as the judge saw it, as a reader would copy it and, if it is JSON, each text in it likewise."""
    yield as_text(chunk)
    if isinstance(chunk, str):
        read = "\n".join(block.text for block in blocks(chunk))
        yield from (read, _HYPHENATED.sub("", read))
    if isinstance(chunk, str) and chunk.lstrip().startswith(("{", "[", '"')):
        with contextlib.suppress(ValueError, RecursionError):
            yield from _quotable(loads(chunk))
    elif isinstance(chunk, dict | list):
        for part in chunk.values() if isinstance(chunk, dict) else chunk:
            yield from _quotable(part)


def _is_quoted(quote: str, source: str) -> bool:
    """A quote may leave words out, but its passages must come in the source's order."""
    at = 0
    for passage in filter(str.strip, map(_words, _GAP.split(quote))):
        if (found := source.find(passage, at)) < 0:
            return False
        at = found + len(passage) - 1
    return at > 0


def share_of_list(schema: Schema, name: str, criterion: Criterion, scorer: str, keys: Sequence[str]) -> Scale:
    """The scale of a share of the objects that a property lists. Raises BadScale unless each has these keys."""
    item = resolve(schema.properties[name].get("items"), schema.json)
    if not set(keys) <= properties_of(item, schema.json).keys() & set(item.get("required", ())):
        *others, last = (f"`{key}`" for key in keys)
        raise BadScale(
            "value",
            f'with scorer = "{scorer}", `value` must name a list of objects that '
            f"require {', '.join(others)} and {last}.",
        )
    scale = Scale((0, 1)).flagging(name, criterion)
    if scale.flag_rule in (None, FlagRule(">=", 0)):
        return replace(scale, flag_rule=FlagRule(">", 0))
    return scale


class ClaimsParser(JsonParser):
    """The verdict is the share of the listed claims that are not supported."""

    def __init__(self, schema: Schema, name: str, criterion: Criterion) -> None:
        scale = share_of_list(schema, name, criterion, "claims", ("claim", "quote", "verdict"))
        super().__init__(schema, {name: scale})

    def parse(self, reply: Reply, record: Record) -> Verdict:
        verdict = super().parse(reply, record)
        [(name, claims)] = verdict.values.items()
        if reply.model != STUB:  # which reads nothing, and so cannot quote
            texts = (
                text for field in SOURCES for chunk in as_list(record.get(field)) for text in _quotable(chunk)
            )
            source = "|".join(dict.fromkeys(map(_words, texts)))
            for claim in claims:
                quote = as_text(claim["quote"])
                if claim["verdict"] != "unsupported" and not _is_quoted(quote, source):
                    raise Invalid(f"the quote {quote[:120]!r} is not in the source; quotes must be exact")
        share = sum(claim["verdict"] != "supported" for claim in claims) / max(1, len(claims))
        return Verdict({name: share}, verdict.reasoning, verdict.whole or self.read(reply, record))
