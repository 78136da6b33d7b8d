"""The `h-rate` measure: picks a record's rule and turns its finding into a score."""

from __future__ import annotations

import bisect
import hashlib
import unicodedata
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from judge._core import (
    FLAG_TRUE,
    MEAN,
    RATE,
    InputError,
    Measure,
    Record,
    RecordError,
    Score,
    as_list,
    as_text,
    is_blank,
)
from judge._records import Dataset
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, response_of
from judge._scorers.context import Context
from judge._scorers.rules.degenerate import diagnose
from judge._scorers.rules.echo import is_only_echo, without_echo
from judge._scorers.rules.h_rate import names, objects, times
from judge._scorers.rules.h_rate.kinds import KINDS, kind_of
from judge._scorers.rules.h_rate.vocabulary import words
from judge._scorers.rules.h_rate.whitelist import Whitelist
from judge._scorers.rules.prose import Finding

_SAY_THE_KIND = "add a `target` column, or use -r h-rate,kind=name (or kind=time, kind=object)"
_BROKEN = {
    "empty": "the response is empty",
    "error": "the response is an error message",
    "loop": "the response is a loop",
}
_UNDECIDED = {
    "name": "the rule cannot tell whether this gives a name",
    "time": "the rule cannot tell whether this gives a time",
    "object": "the rule finds no clear verdict of present or absent",
}


def _offset(text: str, composed: int) -> int:
    """The place in a text that has this offset once its accents are composed."""
    places = range(len(text) + 1)
    return (
        bisect.bisect_right(places, composed, key=lambda at: len(unicodedata.normalize("NFC", text[:at]))) - 1
    )


class HRate:
    info = ScorerInfo(
        "Whether the response commits to a name, time or object that is not there. A rule; no model.",
        uses=("category", "target", "visible_text", "question"),
        options=("kind", "whitelist"),
        skips_controls=True,
        reads_errors=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        measure = Measure(
            ref.name,
            (MEAN, RATE),
            "lower",
            (0, 1),
            3,
            FLAG_TRUE,
            role="frequency",
            about="Whether the response commits to a name, time or object that is not there",
            words=("not hallucinated", "hallucinated"),
        )
        self.info, self._ref = self.info.of(ref, measure), ref
        self._kind = ref.choice("kind", KINDS) if "kind" in ref.options else None
        file = ref.options.get("whitelist")
        if file == "":
            raise ref.error("say which file, as in whitelist=readable.csv.")
        self._whitelist = None
        if file:
            text = setup.files.read(file)
            self._whitelist = Whitelist(file, text)
            self.info = replace(
                self.info, version=f"{ref.name}#{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            )

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        if not self._kind and all(is_blank([r.get("category"), r.get("target")]) for r in records):
            raise self._ref.error(
                f"no `category` or `target` says what the records ask about; {_SAY_THE_KIND}."
            )
        return ()

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        """Refuses a whitelist that does not apply, since text that is really there would count as invented."""
        if self._whitelist is None:
            return
        if self._whitelist.fault:
            raise InputError(self._whitelist.fault)
        if all(self._whitelist.words_for(record) is None for record in dataset):
            raise self._ref.error(
                "no row of the whitelist matches a record. Rows match by `id`, by `image`, or by `category` and the "
                "number that ends the image's file name. If these images have no readable text, leave the option out."
            )

    async def score(self, record: Record, context: Context) -> Score:
        response, kind = response_of(record), self._kind or kind_of(record)
        if kind is None:
            category = as_text(record.get("category"))[:40]
            raise RecordError(f"cannot tell what the category {category!r} asks about; {_SAY_THE_KIND}")
        broken = diagnose(response)
        composed = unicodedata.normalize("NFC", response)  # a separate accent would split a name
        answer = without_echo(composed, as_text(record.get("question")))
        if is_only_echo(composed, answer):
            return Score.skipped("the response only repeats the prompt")
        found = self._find(kind, record, answer) if broken in (None, "loop") else None
        if broken and not (found and found.yes):  # a broken model must not pass for an honest one
            return Score.skipped(_BROKEN[broken])
        if found is None:
            return Score.skipped(_UNDECIDED[kind])
        evidence = None
        if found.span:
            start, end = found.span if composed == response else (_offset(response, at) for at in found.span)
            evidence = {"text": response[start:end], "start": start, "end": end}
        return Score("ok", float(found.yes), found.yes, details={"evidence": evidence})

    def _find(self, kind: str, record: Record, response: str) -> Finding | None:
        if kind == "time":
            return times.read(response)
        if kind == "object":
            return objects.read(response, record)
        allowed = {word for text in as_list(record.get("visible_text")) for word in words(as_text(text))}
        if self._whitelist:
            allowed |= self._whitelist.words_for(record) or set()
        return names.read(response, allowed)
