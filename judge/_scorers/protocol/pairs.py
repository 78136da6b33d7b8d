"""Pairs of answers: how they are made from several systems' records, and in which orders they are shown."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from judge._core import InputError, Record, RecordError, arg, as_text, is_blank, log, suggest
from judge._json import Json
from judge._records import Dataset
from judge._rubric import ScorerRef

Side = Literal["response", "baseline"]
RESPONSE: Side = "response"
BASELINE: Side = "baseline"


def counterpart(name: str) -> str:
    """`baseline_2` for `response_2`, and the other way round. Any other field is its own."""
    for one, other in ((RESPONSE, BASELINE), (BASELINE, RESPONSE)):
        if name == one or (name.startswith(f"{one}_") and name != "baseline_system"):
            return other + name.removeprefix(one)
    return name


def swapped(values: Json) -> Json:
    return {counterpart(name): value for name, value in values.items()}


def _own_side(shown: Sequence[str]) -> list[str]:
    """Those of these fields that belong to the response."""
    return [name for name in shown if counterpart(name).startswith(BASELINE)]


def are_the_same(record: Record, shown: Sequence[str]) -> bool:
    """Whether the two answers are equal in all that the prompt shows of them."""
    names = _own_side(shown) or [RESPONSE]
    ours, theirs = [record.get(name) for name in names], [record.get(counterpart(name)) for name in names]
    return ours == theirs and any(answer is not None for answer in ours)


def shown_first(seed: Any) -> Side:
    """The one order of a pair. Python's generator gives the same for a text in every version."""
    if is_blank(seed):
        raise RecordError("the record lacks what `seed` reads, so its order is unknown")
    return RESPONSE if random.Random(as_text(seed).encode("utf-8", "replace")).random() >= 0.5 else BASELINE


class Pairing:
    """Turns each system's record into its pairs: with one `baseline` system, or with all the others."""

    def __init__(self, ref: ScorerRef, shown: Sequence[str]) -> None:
        """`shown` are the fields that the prompt reads."""
        if "pairs" in ref.options and "baseline" in ref.options:
            raise ref.error("`baseline` and `pairs` both say what is paired. Keep one.")
        ref.choice("pairs", ["all"])
        self._ref, self._baseline = ref, ref.options.get("baseline")
        self._own = list(dict.fromkeys([RESPONSE, *_own_side(shown)]))
        self._system, self._shared = "system", "id"
        """The field that the records of one question share."""
        self._answers: dict[tuple[str, ...], dict[str, Json]] = {}
        self._ids: dict[tuple[str, ...], str] = {}
        """The pairs of one question have one id: its own, or else its number."""

    def apply(self, dataset: Dataset) -> None:
        """Raises InputError."""
        self._system = "system" if dataset.has("system") or not dataset.has("file") else "file"
        dataset.require([self._system], f"the measure {self._ref.name}")
        if dataset.has("question") and not self._share_ids(dataset):
            self._shared = "question"
        for record in dataset:
            self._note(record)
        systems = sorted({system for answers in self._answers.values() for system in answers})
        if self._baseline is not None and self._baseline not in systems:
            raise self._ref.error(f"no record is from `{self._baseline}`. {suggest(self._baseline, systems)}")
        alone = sum(len(answers) for answers in self._answers.values() if not self._makes_pairs(answers))
        if alone == len(dataset):
            raise self._ref.error(
                f"no two systems answer the same question. Records are paired by `{self._shared}`; "
                f"name another column with {arg('map', f'{self._shared}=COLUMN')}, or add a second system's file. "
                f"{arg('limit')} counts answers, and not pairs."
            )
        if alone:
            log.warning(
                "%s",
                f"{self._ref.name}: {alone:,} answer(s) have none to be compared with, and are left out.",
            )
        dataset.reshape(self._pairs, ["id", "system", "baseline_system", *map(counterpart, self._own)])

    def _share_ids(self, dataset: Dataset) -> bool:
        owners: dict[str, str] = {}
        named = (record for record in dataset if not is_blank(record.get("id")))
        return any(owners.setdefault(record.id, self._name(record)) != self._name(record) for record in named)

    def _name(self, record: Record) -> str:
        return as_text(record.get(self._system)).strip()

    def _key(self, record: Record) -> tuple[str, ...]:
        names = ["level"] if self._shared == "id" else ["level", "question", "image", "context"]
        return record.id if self._shared == "id" else "", *(
            as_text(record.get(name)).strip() for name in names
        )

    def _note(self, record: Record) -> None:
        answers, system = self._answers.setdefault(self._key(record), {}), self._name(record)
        self._ids.setdefault(
            self._key(record), record.id if self._shared == "id" else str(len(self._ids) + 1)
        )
        if not system:
            raise InputError(
                f"Record {record.id} has no `{self._system}`, so it cannot be paired. Fill it in."
            )
        if system in answers:
            raise InputError(
                f"Record {record.id}: {system} has two answers with the same `{self._shared}`, so the pairs are "
                "unclear. Keep one, or give each question an id of its own."
            )
        question = as_text(record.get("question")).strip()
        if question and any(answer["question"] not in ("", question) for answer in answers.values()):
            raise InputError(
                f"The records with the id {record.id} have different questions, so they make no pair. "
                f"To pair by the question's text, add {arg('map', 'id=question')}."
            )
        answers[system] = {"question": question} | {name: record.get(name) for name in self._own}

    def _makes_pairs(self, answers: dict[str, Json]) -> bool:
        return len(answers) > 1 and (self._baseline is None or self._baseline in answers)

    def _pairs(self, record: Record) -> Iterator[Record]:
        key, system = self._key(record), self._name(record)
        answers, shared_id = self._answers[key], self._ids[key]
        for other in sorted(answers):
            # With all pairs, each is made once: from the system whose name comes first.
            is_opponent = other > system if self._baseline is None else other == self._baseline
            if is_opponent and other != system:
                theirs = {counterpart(name): answers[other][name] for name in self._own}
                fields = (
                    record.fields | theirs | {"id": shared_id, "system": system, "baseline_system": other}
                )
                if "label" in fields:  # it speaks of one answer, and not of this pair
                    fields["response_label"] = fields.pop("label")
                yield replace(record, id=shared_id, fields=fields)
